# `docker compose up -d` starts Qdrant. `STRUCTREC_TOKEN=... docker compose --profile web up -d` adds the web service.
services:
  qdrant:
    image: qdrant/qdrant:v1.21.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:6333:6333
      - 127.0.0.1:6334:6334
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:-}
      QDRANT__SERVICE__ENABLE_CORS: "false"
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes:
      - qdrant:/qdrant/storage
    healthcheck:
      # The image has bash but no curl.
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/6333 && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3 && head -n 1 <&3 | grep -q ' 200'
      interval: 5s
      timeout: 3s
      retries: 24

  web:
    profiles: [web]
    build: .
    init: true
    restart: on-failure:3
    depends_on:
      qdrant:
        condition: service_healthy
    ports:
      - 127.0.0.1:8000:8000
    environment:
      STRUCTREC_DB: http://qdrant:6333/${STRUCTREC_NAME:-catalogue}
      STRUCTREC_TOKEN: ${STRUCTREC_TOKEN:-}
      STRUCTREC_READ_TOKEN: ${STRUCTREC_READ_TOKEN:-}
      QDRANT_API_KEY: ${QDRANT_API_KEY:-}

volumes:
  qdrant:
