import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Feeds the workload `window` at a steady rate, and times each order from its sending until a committed count includes it.
 * Arguments: bootstrap, command. The broker must not have the input topics.
 */
public final class Latency {
    private static final int PER_SECOND = 5000, SECONDS = 60, WARM_UP_SECONDS = 30, PER_TICK = 10;
    private static final int ORDERS = PER_SECOND * SECONDS;
    private static final long SECOND = 1_000_000_000L;
    private static final ObjectMapper MAPPER = new ObjectMapper();

    /** When each order of one product and window was sent, and how many of them have been counted. */
    private static final class Group {
        final List<Long> sent = new ArrayList<>();
        int counted;
    }

    private final Map<String, Group> groups = new ConcurrentHashMap<>();

    public static void main(String[] args) throws Exception {
        String bootstrap = args[0], id = "latency-" + System.currentTimeMillis(), output = id + "-output";
        Path state = Files.createTempDirectory("race-state");
        Load.main(new String[] {bootstrap, "0", "1"});
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", bootstrap))) {
            admin.createTopics(List.of(new NewTopic(output, Load.PARTITIONS, (short) 1))).all().get();
            List<String> command = Arrays.asList(args).subList(1, args.length);
            new Latency().measure(bootstrap, output, Race.contestant(command, bootstrap, "window", "exactly_once_v2", id, state));
            var topics = admin.listTopics().names().get().stream();
            admin.deleteTopics(topics.filter(name -> name.contains(id) || Load.TOPICS.contains(name)).toList()).all().get();
        } finally {
            Race.delete(state);
        }
    }

    private void measure(String bootstrap, String output, ProcessBuilder command) throws Exception {
        Map<String, Object> reading = Map.of("bootstrap.servers", bootstrap, "isolation.level", "read_committed", "auto.offset.reset", "earliest");
        Map<String, Object> writing = Map.of("bootstrap.servers", bootstrap, "linger.ms", 1);
        try (var consumer = new KafkaConsumer<>(reading, new ByteArrayDeserializer(), new StringDeserializer());
             var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
            consumer.assign(consumer.partitionsFor(output).stream().map(it -> new TopicPartition(output, it.partition())).toList());
            long began = System.nanoTime();
            CompletableFuture<Void> feeding = CompletableFuture.runAsync(() -> feed(producer, began));
            // So that there is input to start on, and the two clients have found their brokers.
            while (System.nanoTime() - began < 3 * SECOND) consumer.poll(Duration.ofMillis(100));
            long started = System.nanoTime(), firstOutput = 0;
            Process contestant = command.start();
            List<Long> waits = new ArrayList<>();
            try {
                for (int counted = 0; counted < ORDERS; ) {
                    if (feeding.isDone()) feeding.join();
                    if (!contestant.isAlive()) throw new IllegalStateException("the contestant exited");
                    if (System.nanoTime() - began > 3 * SECONDS * SECOND) throw new IllegalStateException("timed out");
                    var records = consumer.poll(Duration.ofMillis(100));
                    long now = System.nanoTime();
                    if (firstOutput == 0 && !records.isEmpty()) firstOutput = now;
                    for (var record : records) {
                        Group group = groups.get(Digest.text(record.key()));
                        int count = MAPPER.readTree(record.value().toLowerCase(Locale.ROOT)).get("orders").asInt();
                        synchronized (group) {
                            for (; group.counted < count; group.counted++, counted++) {
                                long sent = group.sent.get(group.counted);
                                if (sent - began >= WARM_UP_SECONDS * SECOND) waits.add(now - sent);
                            }
                        }
                    }
                }
            } finally {
                contestant.destroyForcibly().waitFor();
            }
            waits.sort(null);
            System.out.printf(Locale.ROOT, "{\"first_output_ms\":%.0f,\"median_ms\":%.1f,\"p99_ms\":%.1f}%n",
                (firstOutput - started) / 1e6, waits.get(waits.size() / 2) / 1e6, waits.get(waits.size() * 99 / 100) / 1e6);
        }
    }

    /** A product's orders share a partition, so they are counted in the order in which they were sent. */
    private void feed(KafkaProducer<String, String> producer, long began) {
        Random random = new Random(1);
        for (int id = 0; id < ORDERS; id++) {
            if (id % PER_TICK == 0) LockSupport.parkNanos(began + id * SECOND / PER_SECOND - System.nanoTime());
            int product = random.nextInt(1000);
            long timestamp = System.currentTimeMillis();
            Group group = groups.computeIfAbsent("p" + product + "@" + timestamp / 60_000 * 60_000, key -> new Group());
            synchronized (group) {
                group.sent.add(System.nanoTime());
            }
            String customer = "c" + product;
            producer.send(new ProducerRecord<>("orders", null, timestamp, customer, Load.order(id, customer, product, 1, random)));
        }
    }
}
