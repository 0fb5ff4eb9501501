import pytest


@pytest.fixture
def join(app, ran, broken):
    """Returns its name, and in brackets what it has received."""

    @app.job
    def join(name: str, a: str | list[str | None] | None = "", b: str = "") -> str:
        ran.append(name)
        if name in broken:
            raise RuntimeError(f"{name} broke")
        return f"{name}({a}{b})" if a or b else name

    return join


@pytest.fixture
def see(app, ran):
    @app.job
    async def see(value):
        ran.append(value)

    return see


@pytest.fixture
def square(app, broken):
    @app.job
    async def square(first: int, last: int, times: int = 1) -> int:
        assert first not in broken
        return times * first * last

    return square


@pytest.fixture
def pipeline(join):
    page = join.bind("page")
    small, tags = join.bind("small", page.output), join.bind("tags", page.output)
    return [
        join.bind("publish", small.output, tags.output),
        join.bind("audit").after(page),
        tags,
        small,
        page,
    ]
