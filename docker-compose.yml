services:
  covey:
    build: .
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      # The port is published to this machine alone. Set keys before you publish it wider.
      COVEY_ALLOW_UNAUTHENTICATED: "true"
      COVEY_API_KEYS: ${COVEY_API_KEYS:-}
      COVEY_PREDICT_KEYS: ${COVEY_PREDICT_KEYS:-}
      COVEY_ALLOWED_HOSTS: ${COVEY_ALLOWED_HOSTS:-covey}
    stop_grace_period: 30s
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    restart: unless-stopped

volumes:
  data:
