FROM python:3.11-slim-bookworm

ENV PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/var/cache/nearkin \
    NEARKIN_DATA_DIR=/data

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY api api
COPY schemas schemas
COPY service service

RUN pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && useradd --create-home --uid 10001 nearkin \
    && install -d -o nearkin -g nearkin /data /var/cache/nearkin

USER 10001
WORKDIR /data
RUN nearkin compile

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); sys.exit(c.getresponse().status != 200)"]
CMD ["nearkin", "serve", "--host", "0.0.0.0", "--port", "8000"]
