import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.quota.*;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.*;

/**
 * Kafka's own clients, as the tests' other party: {@code Peer ACTION BOOTSTRAP [TOPIC]}.
 * A record is a line, {@code TIMESTAMP|KEY|VALUE|NAME=VALUE,...}, in which NULL stands for null.
 */
public class Peer {
    static final List<String> CODECS = List.of("none", "gzip", "snappy", "lz4", "zstd");
    static final Map<String, Object> SETTINGS = new HashMap<>();

    public static void main(String[] arguments) throws Exception {
        SETTINGS.put("bootstrap.servers", arguments[1]);
        switch (arguments[0]) {
            case "produce" -> produce(arguments[2]);
            case "consume" -> consume(arguments[2]);
            case "secure" -> secure();
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    /** Writes the input to a partition for each codec, three times: committed, aborted, committed. */
    static void produce(String topic) {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8)).lines().toList();
        SETTINGS.putAll(Map.of("transactional.id", topic, "batch.size", 200_000, "linger.ms", 10_000));
        for (var codec : CODECS) {
            SETTINGS.put("compression.type", codec);
            try (var producer = new KafkaProducer<>(SETTINGS, new StringSerializer(), new StringSerializer())) {
                producer.initTransactions();
                for (var commits : List.of(true, false, true)) {
                    producer.beginTransaction();
                    lines.forEach(line -> producer.send(parse(topic, CODECS.indexOf(codec), line)));
                    producer.flush();
                    if (commits) producer.commitTransaction(); else producer.abortTransaction();
                }
            }
        }
    }

    /** Prints each partition's committed records. */
    static void consume(String topic) {
        SETTINGS.put("isolation.level", "read_committed");
        try (var consumer = new KafkaConsumer<>(SETTINGS, new StringDeserializer(), new StringDeserializer())) {
            for (int index = 0; index < CODECS.size(); index++) {
                var partition = new TopicPartition(topic, index);
                consumer.assign(List.of(partition));
                consumer.seek(partition, 0);
                long end = consumer.endOffsets(List.of(partition)).get(partition);
                while (consumer.position(partition) < end) {
                    consumer.poll(Duration.ofMillis(100)).forEach(record -> System.out.println(show(record)));
                }
            }
        }
    }

    /** Makes a SCRAM user, denies `bob` the records of `private`, and gives the client `slow` a quota. */
    static void secure() throws Exception {
        try (var admin = Admin.create(SETTINGS)) {
            for (var mechanism : List.of(ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512)) {
                var user = new UserScramCredentialUpsertion("carol", new ScramCredentialInfo(mechanism, 4096), "carol's, =secret");
                admin.alterUserScramCredentials(List.of(user)).all().get();
            }
            var topic = new ResourcePattern(ResourceType.TOPIC, "private", PatternType.LITERAL);
            admin.createAcls(List.of(
                new AclBinding(topic, new AccessControlEntry("User:bob", "*", AclOperation.DESCRIBE, AclPermissionType.ALLOW))
            )).all().get();
            var quota = new ClientQuotaAlteration(
                new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, "slow")),
                List.of(new ClientQuotaAlteration.Op("consumer_byte_rate", 100_000.0)));
            admin.alterClientQuotas(List.of(quota)).all().get();
        }
    }

    static ProducerRecord<String, String> parse(String topic, int partition, String line) {
        var fields = line.split("\\|", -1);
        var record = new ProducerRecord<>(topic, partition, Long.parseLong(fields[0]), orNull(fields[1]), orNull(fields[2]));
        for (var header : fields[3].isEmpty() ? new String[0] : fields[3].split(",")) {
            var pair = header.split("=", -1);
            record.headers().add(pair[0], orNull(pair[1]) == null ? null : pair[1].getBytes(StandardCharsets.UTF_8));
        }
        return record;
    }

    static String show(ConsumerRecord<String, String> record) {
        var headers = new StringJoiner(",");
        for (var header : record.headers()) {
            headers.add(header.key() + "=" + (header.value() == null ? "NULL" : new String(header.value(), StandardCharsets.UTF_8)));
        }
        return String.join("|", "" + record.timestamp(), Objects.toString(record.key(), "NULL"),
            Objects.toString(record.value(), "NULL"), headers.toString());
    }

    static String orNull(String text) {
        return text.equals("NULL") ? null : text;
    }
}
