# A server on one Kafka broker, for trying things out. Both are open to this machine alone.
name: millbeck

services:
  kafka:
    image: apache/kafka:4.1.0
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: HOST://:9092,CONTROLLER://:9093,INSIDE://:9094
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTROLLER:PLAINTEXT,INSIDE:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The defaults ask for three brokers.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9094", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  millbeck:
    build: ..
    command: [server, "--listen=0.0.0.0:8088", --data-dir=/var/lib/millbeck, "--bootstrap=kafka:9094"]
    ports:
      - 127.0.0.1:8088:8088
    volumes:
      - stores:/var/lib/millbeck
    depends_on:
      kafka:
        condition: service_healthy
    # It commits and writes its checkpoints before it exits.
    stop_grace_period: 1m

volumes:
  kafka:
  stores:
