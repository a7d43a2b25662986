package example;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** The programs' work: to write down each record with the commit that the broker holds at that moment. It knows nothing of the library. */
public class Ledger implements AutoCloseable {
  private final Admin admin = Admin.create(Map.of("bootstrap.servers", Job.BROKERS));

  public void write(ConsumerRecord<?, ?> record) {
    String line = "{\"partition\":%d,\"offset\":%d,\"committed\":%d}%n".formatted(record.partition(), record.offset(), committed(record));
    try {
      Files.writeString(Path.of(System.getProperty("ledger")), line, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    } catch (IOException e) {
      throw new IllegalStateException(e);
    }
  }

  /** Stands for work that is slower than a commit already on its way. */
  public void outlastCommit(ConsumerRecord<?, ?> record) {
    while (committed(record) <= record.offset()) {
      Thread.yield();
    }
  }

  public boolean allCommitted() {
    return commits().values().stream().mapToLong(OffsetAndMetadata::offset).sum() == Job.RECORDS;
  }

  private long committed(ConsumerRecord<?, ?> record) {
    return commits().getOrDefault(new TopicPartition(record.topic(), record.partition()), new OffsetAndMetadata(0)).offset();
  }

  private Map<TopicPartition, OffsetAndMetadata> commits() {
    try {
      return admin.listConsumerGroupOffsets(Job.GROUP).partitionsToOffsetAndMetadata().get();
    } catch (InterruptedException | ExecutionException e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public void close() {
    admin.close();
  }
}
