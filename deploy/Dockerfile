# One image for every service. From the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.14-slim-trixie AS build
WORKDIR /source
COPY . .
RUN pip install --no-cache-dir -c requirements.lock uv \
    && python -m venv --without-pip /opt/remit \
    && uv pip install --no-cache --compile-bytecode --python /opt/remit -c requirements.lock .

FROM python:3.14-slim-trixie
# `remit backup` needs a pg_dump as new as the server, and Debian's own is older.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl postgresql-common \
    && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
    && apt-get install -y --no-install-recommends postgresql-client-18 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /tmp --no-create-home remit
COPY --from=build /opt/remit /opt/remit
ENV PATH=/opt/remit/bin:$PATH
ENV REMIT_HOST=0.0.0.0
ENV REMIT_POSTGRES_PROGRAMS=/usr/lib/postgresql/18/bin
USER 10001
WORKDIR /tmp
EXPOSE 8400
CMD ["remit", "--help"]
