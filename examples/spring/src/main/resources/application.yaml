spring:
  datasource:
    url: jdbc:postgresql://127.0.0.1:5432/shop
  jpa:
    hibernate:
      ddl-auto: update

ticketd:
  servers:
    - 127.0.0.1:50051
  timeout: 5s

---
# With --spring.profiles.active=production. Set TICKETD_TOKEN and TICKETD_CLUSTER_ID too.
spring:
  config:
    activate:
      on-profile: production
  ssl:
    bundle:
      pem:
        ids:
          truststore:
            certificate: file:${CERTIFICATES}/ca.pem
          keystore:
            certificate: file:${CERTIFICATES}/cert.pem
            private-key: file:${CERTIFICATES}/key.pem

ticketd:
  ssl:
    bundle: ids
