package commitaudit;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** Where a record is stored. */
record Location(TopicPartition at, long offset) {
  static Location of(ConsumerRecord<?, ?> record) {
    return new Location(new TopicPartition(record.topic(), record.partition()), record.offset());
  }
}
