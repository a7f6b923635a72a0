# Build from the root of the repository: docker build -f deploy/Dockerfile -t quartet .
# docs/deploy.md has the `docker run` line, with the options that bubblewrap needs.
FROM python:3.12-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git tini \
    && rm -rf /var/lib/apt/lists/*

# `--build-arg EXTRAS=[local]` adds the embedded model.
ARG EXTRAS=
COPY . /src
RUN python -m venv /opt/quartet \
    && /opt/quartet/bin/pip install --no-cache-dir "/src${EXTRAS}" \
    && ln -s /opt/quartet/bin/quartet /usr/local/bin/quartet

# Give it your own id, so that what it writes into your repositories stays yours.
ARG UID=1000
RUN useradd --create-home --uid "$UID" quartet
USER quartet
ENV QUARTET_HOME=/home/quartet/state
VOLUME /home/quartet
WORKDIR /repos

HEALTHCHECK --interval=60s CMD ["/opt/quartet/bin/python", "-P", "-c", \
    "from common import home, launch; launch.wait_until_ready(home.Home())"]
# tini reaps the tiers that a restarted Sentinel has adopted, since they are no longer its children.
ENTRYPOINT ["tini", "--", "quartet"]
CMD ["up"]
