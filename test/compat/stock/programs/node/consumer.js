// An eachMessage consumer with kafkajs's own commits. It seeks past the record named by POISON when that fails.
const { NodeSDK } = require('@opentelemetry/sdk-node');
const { KafkaJsInstrumentation } = require('@opentelemetry/instrumentation-kafkajs');

const sdk = new NodeSDK({ instrumentations: [new KafkaJsInstrumentation()] });
sdk.start();

const { Kafka } = require('kafkajs');

const { BROKERS, GROUP, TOPIC, RECORDS, POISON } = process.env;
const ledger = (step, offset) => console.log('ledger', step, offset, Date.now());

async function main() {
  const consumer = new Kafka({ brokers: [BROKERS] }).consumer({ groupId: GROUP, maxWaitTimeInMs: 200 });
  await consumer.connect();
  await consumer.subscribe({ topic: TOPIC, fromBeginning: true });
  await new Promise((finish) =>
    consumer.run({
      eachMessage: async ({ topic, partition, message: { offset } }) => {
        ledger('begin', offset);
        if (offset === POISON) {
          consumer.seek({ topic, partition, offset: String(Number(offset) + 1) });
          throw new Error('poison');
        }
        ledger('done', offset);
        if (Number(offset) + 1 === Number(RECORDS)) finish(offset);
      },
    }),
  );
  await consumer.disconnect();
  await sdk.shutdown();
}

main();
