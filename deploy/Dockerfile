# From the repository's root: docker build --file deploy/Dockerfile --tag hdtd:0.1.0 .
ARG BASE=python:3.11-slim-bookworm

FROM $BASE AS build
COPY . /src
RUN python3 -m venv /opt/hdtd && /opt/hdtd/bin/pip install --no-cache-dir /src
# Kernels for the builder's processor. On another, the first start compiles its own into /data.
RUN /opt/hdtd/bin/python -c "from hdtcore import load; load('plates').warm_up(); load('faces').warm_up()"

FROM $BASE
COPY --from=build /opt/hdtd /opt/hdtd
RUN useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin hdtd \
    && install --directory --owner hdtd --group hdtd --mode 700 /data

# All that lasts is in /data, so the root can be read-only. Since HTTP is on every interface, the
# daemon asks for a token, which it writes to /data/hdtd/http-token.
ENV PATH=/opt/hdtd/bin:$PATH \
    HDTD_HTTP_BIND=0.0.0.0:9556 \
    NUMBA_CACHE_DIR=/data/cache \
    XDG_STATE_HOME=/data

# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /data
VOLUME /data

EXPOSE 9556
HEALTHCHECK --start-period=2m CMD ["python3", "-c", "from http.client import HTTPConnection as C; \
c = C('127.0.0.1', 9556); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]

ENTRYPOINT ["hdtd"]
CMD ["demo", "--seconds", "0"]
