# A cluster to try failover on: three nodes, three servers and the example URL shortener.
# Its passwords, token and key are public, so every port is published on loopback only.
name: ticketd

x-postgres: &postgres
  image: postgres:17
  environment:
    POSTGRES_USER: ticketd
    POSTGRES_PASSWORD: demo-password
    POSTGRES_DB: ticketd
  healthcheck:
    # Over TCP: while it sets itself up, the image runs a server on the Unix socket alone.
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, ticketd]
    interval: 1s
    retries: 60

x-nodes: &nodes >-
  postgres://ticketd:demo-password@db-a:5432/ticketd
  postgres://ticketd:demo-password@db-b:5432/ticketd
  postgres://ticketd:demo-password@db-c:5432/ticketd

x-server: &server
  build: .
  command: [serve]
  environment:
    TICKETD_DB: *nodes
    TICKETD_LISTEN: 0.0.0.0:50051
    TICKETD_HTTP_LISTEN: 0.0.0.0:9090
    TICKETD_ADMIN_TOKEN: &admin-token demo-admin-token
  depends_on:
    init: { condition: service_completed_successfully }
  healthcheck:
    test:
      - CMD
      - node
      - --eval
      - fetch("http://127.0.0.1:9090/readyz").then((r) => process.exit(Number(!r.ok)))
    interval: 2s
    timeout: 3s
    retries: 15

services:
  db-a:
    <<: *postgres
    ports: ["127.0.0.1:5441:5432"]
    volumes: ["db-a:/var/lib/postgresql/data"]

  db-b:
    <<: *postgres
    ports: ["127.0.0.1:5442:5432"]
    volumes: ["db-b:/var/lib/postgresql/data"]

  db-c:
    <<: *postgres
    ports: ["127.0.0.1:5444:5432"]
    volumes: ["db-c:/var/lib/postgresql/data"]

  init:
    build: .
    entrypoint: [sh, -c]
    # The volumes of release 0.1.0 hold a cluster of db-a and db-b, so `init` refuses the empty db-c.
    # They are migrated then, and db-c is added. Neither step puts an empty database in a node's place.
    command:
      - |
        ticketd init && exit
        echo "Trying to add db-c to a cluster of db-a and db-b."
        set -- $$TICKETD_DB
        ticketd migrate --db "$$1" --db "$$2" && ticketd node add "$$3" --db "$$1" --db "$$2"
    environment:
      TICKETD_DB: *nodes
    depends_on:
      db-a: { condition: service_healthy }
      db-b: { condition: service_healthy }
      db-c: { condition: service_healthy }

  ids-a:
    <<: *server
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:9091:9090"]

  ids-b:
    <<: *server
    ports: ["127.0.0.1:50052:50051", "127.0.0.1:9092:9090"]

  ids-c:
    <<: *server
    ports: ["127.0.0.1:50053:50051", "127.0.0.1:9093:9090"]

  # The shortener's own database, which is no node.
  links-db:
    <<: *postgres
    ports: ["127.0.0.1:5443:5432"]
    volumes: ["links-db:/var/lib/postgresql/data"]

  shortener:
    build: .
    entrypoint: [node, dist/examples/url-shortener.js]
    init: true
    environment:
      LISTEN: 0.0.0.0:8080
      DATABASE_URL: postgres://ticketd:demo-password@links-db:5432/ticketd
      CODE_KEY: 5f1d8c3a9e7b40d2a6c4e8f0b1937d52
      REDIRECT_STATUS: "302"
      TICKETD_SERVER: ids-a:50051,ids-b:50051,ids-c:50051
      TICKETD_TOKEN: *admin-token
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      links-db: { condition: service_healthy }
      ids-a: { condition: service_healthy }
      ids-b: { condition: service_healthy }
      ids-c: { condition: service_healthy }

volumes:
  db-a:
  db-b:
  db-c:
  links-db:
