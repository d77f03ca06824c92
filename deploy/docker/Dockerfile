# From the repository's root: docker build --file deploy/docker/Dockerfile --tag alchemist .
FROM mambaorg/micromamba:2 AS micromamba

FROM rust:1-bookworm AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/
# Debian withdraws the versions that it replaces, so a pin would soon fail.
# hadolint ignore=DL3008
RUN apt-get update \
  && apt-get install --yes --no-install-recommends default-jdk-headless maven \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN scripts/package

FROM python:3.11-slim-bookworm
# The MPI Operator starts ranks through ssh, and mounts the keys. Java and ps are for Spark.
# hadolint ignore=DL3008
RUN apt-get update \
  && apt-get install --yes --no-install-recommends \
    default-jre-headless openssh-client openssh-server procps \
  && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* \
  && useradd --create-home --uid 1000 --password '*' alchemist
COPY deploy/docker/ssh_config deploy/docker/sshd_config /etc/ssh/
# hadolint ignore=DL3013
RUN --mount=from=build,source=/source/dist,target=/dist \
  pip install --no-cache-dir "$(echo /dist/*.whl)[spark,ml]" \
  && alchemist doctor
USER 1000
WORKDIR /home/alchemist
CMD ["alchemist", "doctor"]
