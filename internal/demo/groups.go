package demo

import (
	"context"
	"fmt"
	"io"
)

// group is a consumer group with a script.
type group struct {
	name, topic, story string
	// instances run one after the other.
	instances []instance
	// deleteBelow is where the log starts once they have all stopped.
	deleteBelow int64

	kafka  *kafka
	ledger ledger
}

func cast(k *kafka, names topics) []*group {
	return []*group{{
		name: "billing", topic: names.orders, kafka: k,
		story:     "commits each batch before processing it, and is shut down in the middle of one",
		instances: []instance{{commitFirst: true, stopAfter: 14}, {commitFirst: true, stopAfter: 10}},
	}, {
		name: "shipping", topic: names.orders, kafka: k,
		story:     "commits after processing, and is shut down in the middle of a batch",
		instances: []instance{{stopAfter: 15}, {stopAfter: 20}},
	}, {
		name: "analytics", topic: names.clicks, kafka: k,
		story:     "stays down while the broker deletes records that it has not read",
		instances: []instance{{stopAfter: 10}}, deleteBelow: 25,
	}, {
		name: "email", topic: names.orders, kafka: k,
		story:     "is sound: it commits after processing, and finishes its batch before it hands over",
		instances: []instance{{stopAfter: 20}, {stopAfter: 10}},
	}}
}

func narrate(w io.Writer, groups []*group) {
	fmt.Fprintf(w, "Running %d consumer groups, each on %d records in batches of %d:\n", len(groups), topicLength, batchSize)
	for _, g := range groups {
		fmt.Fprintf(w, "  %-9s  %s\n", g.name, g.story)
	}
	fmt.Fprintln(w)
}

func (g *group) play(ctx context.Context, endpoint string) error {
	s := seat{
		brokers: g.kafka.ListenAddrs(), endpoint: endpoint, group: g.name, topic: g.topic,
		processed: g.ledger.process, committing: func(offset int64) { g.ledger.committed = offset },
	}
	for n, i := range g.instances {
		if err := i.run(ctx, s, n); err != nil {
			return err
		}
	}
	if g.deleteBelow == 0 {
		return nil
	}
	g.ledger.logStart = g.deleteBelow
	return g.kafka.deleteBelow(ctx, g.topic, g.deleteBelow)
}
