"""The flags that several commands share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated

from cyclopts import Group, Parameter, validators

from towline.cli.exits import UsageError

_WHERE = Group("Where", sort_key=1)
_SHARED_FLAGS = ("-n", "--namespace", "--context", "--kubeconfig", "--url")

AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON.", show_default=False)]
Limit = Annotated[int, Parameter(validator=validators.Number(gte=1))]
AppPath = Annotated[str, Parameter(metavar="MODULE:APP")]
OptionalAppPath = Annotated[str | None, Parameter(metavar="MODULE:APP")]
Files = Annotated[
    list[str],
    Parameter(help="Files, folders, or - for standard input."),
]


def not_empty(_: object, value: str | None) -> None:
    if value == "":  # most likely an unset shell variable, and the default would reach further
        raise ValueError("It is empty. Give it a value, or leave it out.")


@Parameter(name="*", group=_WHERE)
@dataclass(frozen=True, kw_only=True)
class ClusterFlags:
    namespace: Annotated[
        str | None, Parameter(alias="-n", metavar="NAME", help="The Kubernetes namespace.")
    ] = None
    context: Annotated[str | None, Parameter(metavar="NAME", help="The kubeconfig's context.")] = None
    kubeconfig: Annotated[str | None, Parameter(metavar="FILE", help="The kubeconfig file.")] = None

    def for_kubectl(self) -> list[str]:
        return [f"--{name}={value}" for name, value in _given(self).items() if name != "url"]


@Parameter(name="*", group=_WHERE)
@dataclass(frozen=True, kw_only=True)
class RedisFlags(ClusterFlags):
    url: Annotated[
        str | None,
        Parameter(
            metavar="URL",
            help="A Redis, in place of a cluster's. If it has a password, set TOWLINE_URL instead.",
        ),
    ] = None


@Parameter(name="*", group=Group("Which", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Filter:
    queue: Annotated[str | None, Parameter(metavar="NAME", help="Only those of this queue.")] = None
    job: Annotated[str | None, Parameter(metavar="NAME", help="Only those with this name.")] = None
    batch: Annotated[
        str | None,
        Parameter(
            alias="--chain", metavar="NAME", help="Only those of the batch or chain with this name or id."
        ),
    ] = None

    def __bool__(self) -> bool:
        return bool(_given(self))


def _given(flags: ClusterFlags | Filter) -> dict[str, str]:
    given = {name: value for name, value in asdict(flags).items() if value is not None}
    for name, value in given.items():
        if not value:  # most likely an unset shell variable, and the default would reach further
            raise UsageError(f"--{name} is empty. Give it a value, or leave it out.")
    return given


NO_CLUSTER_FLAGS, NO_REDIS_FLAGS = ClusterFlags(), RedisFlags()


def shared_flags_last(arguments: Sequence[str]) -> list[str]:
    """Lets them stand before the command too, as kubectl does: `kubectl towline -n shop status`."""
    words, moved, rest = list[str](), list[str](), list(arguments)
    while rest and rest[0] != "--":
        word = rest.pop(0)
        if word in _SHARED_FLAGS and rest:
            moved += word, rest.pop(0)
        else:
            (moved if word.partition("=")[0] in _SHARED_FLAGS else words).append(word)
    return words + moved + rest
