FROM python:3.11-slim

WORKDIR /app
COPY requirements/base.txt requirements/base.txt
RUN python -m venv venv && venv/bin/pip install --no-cache-dir -r requirements/base.txt
COPY pyproject.toml README.md ./
COPY core core
COPY service service
COPY client/covey_client client/covey_client
RUN venv/bin/pip install --no-cache-dir --no-deps .

RUN useradd --uid 10001 --create-home covey && install -d -o covey -m 700 /data
USER 10001
# Kernels are compiled for the CPU at hand, so they are cached in the volume and not in the image.
ENV COVEY_HOST=0.0.0.0 COVEY_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=90s CMD ["python", "-c", "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/readyz' % os.environ.get('COVEY_PORT', 8000))"]
CMD ["venv/bin/covey", "serve"]
