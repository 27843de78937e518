x-covey: &covey
  build: .
  image: covey
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL
  security_opt:
    - no-new-privileges:true
  stop_grace_period: 30s
  restart: unless-stopped

# Ports are published to this machine alone. Set keys before you publish one wider.
x-access: &access
  COVEY_ALLOW_UNAUTHENTICATED: "true"
  COVEY_API_KEYS: ${COVEY_API_KEYS:-}
  COVEY_PREDICT_KEYS: ${COVEY_PREDICT_KEYS:-}
  COVEY_ALLOWED_HOSTS: ${COVEY_ALLOWED_HOSTS:-covey,replica}

x-bucket: &bucket
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_ACCESS_KEY_ID: covey
  AWS_SECRET_ACCESS_KEY: ${STORAGE_PASSWORD:-local-only}

services:
  covey:
    <<: *covey
    ports:
      - "127.0.0.1:8000:8000"
    environment: *access
    volumes:
      - data:/data

  replica:
    <<: *covey
    profiles: [scale]
    deploy:
      replicas: 2
    ports:
      - "127.0.0.1:8001-8002:8000"
    environment:
      <<: [*access, *bucket]
      COVEY_DATABASE_URL: postgresql://covey:${STORAGE_PASSWORD:-local-only}@postgres/covey
      COVEY_STORE_URL: s3://covey/artifacts
      COVEY_DASK_SCHEDULER: tcp://scheduler:8786
      COVEY_JOB_MEMORY_BYTES: "1000000000"
    volumes:
      - /data
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
      worker: {condition: service_started}

  scheduler:
    <<: *covey
    profiles: [scale]
    command: [dask, scheduler, --no-dashboard]
    healthcheck: {disable: true}

  worker:
    <<: *covey
    profiles: [scale]
    deploy:
      replicas: 2
    command: [dask, worker, "tcp://scheduler:8786", --nthreads=1, --memory-limit=1.5GB, --no-dashboard]
    environment:
      <<: *bucket
      TMPDIR: /data
    healthcheck: {disable: true}
    volumes:
      - /data
    depends_on:
      - scheduler

  postgres:
    image: postgres:15
    profiles: [scale]
    environment:
      POSTGRES_USER: covey
      POSTGRES_PASSWORD: ${STORAGE_PASSWORD:-local-only}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=covey]
      interval: 2s
      retries: 30
    volumes:
      - catalog:/var/lib/postgresql/data
    restart: unless-stopped

  s3:
    image: chrislusf/seaweedfs:4.18
    profiles: [scale]
    command: [server, -s3, -ip=s3, -ip.bind=0.0.0.0, -dir=/data, -volume.max=0, -master.volumeSizeLimitMB=1024, -master.telemetry=false]
    environment: *bucket
    healthcheck:
      # It also makes the bucket.
      test: wget -q -O /dev/null http://127.0.0.1:8888/buckets/covey/ || { wget -q -O /dev/null --post-data= http://127.0.0.1:8888/buckets/covey/; false; }
      interval: 2s
      retries: 60
    volumes:
      - objects:/data
    restart: unless-stopped

volumes:
  data:
  catalog:
  objects:
