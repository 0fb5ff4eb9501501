FROM python:3.15-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

# The dependencies have a layer of their own, so a change to the source rebuilds in seconds.
COPY requirements/image.txt /usr/src/towline/requirements.txt
RUN pip install --no-deps --requirement /usr/src/towline/requirements.txt

COPY pyproject.toml README.md LICENSE /usr/src/towline/
COPY worker /usr/src/towline/worker
COPY operator /usr/src/towline/operator
RUN pip install --no-deps /usr/src/towline \
    && useradd --uid 65532 --user-group --no-create-home --home-dir /app towline \
    && install --directory --owner towline --group towline /app

# `towline worker` imports the application from here.
WORKDIR /app
USER 65532:65532
CMD ["towline", "--help"]
