FROM python:3.11-slim

WORKDIR /app
RUN python -m venv venv
ENV PATH=/app/venv/bin:$PATH
COPY requirements/base.txt requirements/base.txt
RUN pip install --no-cache-dir -r requirements/base.txt
COPY . source
RUN pip install --no-cache-dir --no-deps ./source

RUN useradd --uid 10001 --create-home covey && install -d -o covey -m 700 /data
USER 10001
# Kernels are compiled for the CPU at hand, so they are cached in the volume and not in the image.
ENV COVEY_HOST=0.0.0.0 COVEY_DATA_DIR=/data NUMBA_CACHE_DIR=/data/kernels
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=90s CMD ["python", "-c", "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/readyz' % os.environ.get('COVEY_PORT', 8000))"]
CMD ["covey", "serve"]
