# Adds a Kafka listener with TLS and SCRAM logins, for gateways on other hosts: see docs/administration/fleet.md.
services:
  kafka:
    ports: ["${TOOLWEAR_REMOTE_ADDRESS:?the address to listen on}:${TOOLWEAR_REMOTE_PORT:-9093}:9093"]
    volumes: ["${TOOLWEAR_KAFKA_PEM:?the broker's key and certificate in one file}:/etc/kafka/broker.pem:ro"]
    environment:
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:29092,REMOTE://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:${TOOLWEAR_KAFKA_PORT:-9092},INTERNAL://kafka:19092,REMOTE://${TOOLWEAR_REMOTE_ADDRESS}:${TOOLWEAR_REMOTE_PORT:-9093}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT,REMOTE:SASL_SSL
      KAFKA_LISTENER_NAME_REMOTE_SASL_ENABLED_MECHANISMS: SCRAM-SHA-512
      KAFKA_LISTENER_NAME_REMOTE_SCRAM___SHA___512_SASL_JAAS_CONFIG: org.apache.kafka.common.security.scram.ScramLoginModule required;
      KAFKA_LISTENER_NAME_REMOTE_SSL_KEYSTORE_TYPE: PEM
      KAFKA_LISTENER_NAME_REMOTE_SSL_KEYSTORE_LOCATION: /etc/kafka/broker.pem
