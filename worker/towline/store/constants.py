"""What Python and Lua must agree on. A script writes `constants.NAME`, and the linker fills in the value."""

from towline.model import claims, members, parts, plans, records, units, wire

DEFAULT_MAX_PENDING = 1_000_000
FINISHED_GROUPS = f"groups {7 * 86400_000}"  # their list in the history

# Raise it when a plan is cut into other chunks or gets other ids, so that a half-written group starts over.
LAYOUT = 4

FOR_LUA: dict[str, object] = {
    "ATTEMPT_HEADERS": list(wire.AttemptHeaders.__annotations__),
    "BUDGET": parts.MOST_ITEMS,  # units of work in one call. A job costs one, or more if it is large
    "BYTES_PER_UNIT": 4096,
    "DEFAULT_MAX_PENDING": DEFAULT_MAX_PENDING,
    "DEFAULT_QUEUE": plans.DEFAULT_QUEUE,
    "FAILED_KEPT_FOR": 30 * 86400_000,
    "FIELD_BYTES": 60,  # about what a hash's field takes besides its text
    "FINISHED_GROUPS": FINISHED_GROUPS,
    "FORMAT": str(wire.FORMAT),
    "GROUP_BYTES": 900,  # about what a group takes besides its members
    "GROUP_COST": 5,
    # As text, since a table would be built again in each call.
    "HEADER_TYPES": "".join(
        f" {name}={'number' if kind is int else 'string'}"
        for name, kind in wire.Headers.__annotations__.items()
    ),
    "LATEST_TIME": units.LATEST_TIME,
    "LAYOUT": LAYOUT,
    "LONGEST_ID": wire.LONGEST_ID,
    "LONGEST_RECORDED": 20_000,  # of the entries that a record holds whole
    "MOST_CHILDREN": members.MOST_CHILDREN,
    "PAGE": 16,  # entries in one command, since each may be 1 MiB
    "REFUSED_AT": records.REFUSED_AT,
    "SOLO_CRASHES": claims.SOLO_CRASHES,
}
