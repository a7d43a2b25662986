package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// node is one server of a cluster, reached outside any database. Statements go to each
// directly, since ON CLUSTER needs Keeper and would leave them queued for a server that is down.
type node struct {
	*Store
	shard                    int
	frontFormat, shardFormat int64
}

func (n *node) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("shard %d at %s: %w", n.shard, n.options.Addr[0], err)
}

func (n *node) outdated() bool { return compareFormat(min(n.frontFormat, n.shardFormat)) != nil }

// migrateCluster writes a front's format last, so a front that is current vouches for all shards.
func (s *Store) migrateCluster(ctx context.Context) error {
	var all []*node
	for _, shard := range s.cluster.shards {
		for _, address := range shard.options.Addr {
			server, err := newStore(relocated(shard.options, "", address))
			if err != nil {
				return err
			}
			defer server.Close()
			all = append(all, &node{Store: server, shard: shard.number})
		}
	}
	nodes, err := s.cluster.survey(ctx, all)
	if err != nil || !slices.ContainsFunc(nodes, (*node).outdated) {
		return err
	}
	var servers []replica
	for _, n := range nodes {
		servers = append(servers, n.replicas...)
	}
	ctx, release, err := s.lockAll(ctx, migrationLock, servers)
	if err != nil {
		return err
	}
	defer release()
	if nodes, err = s.cluster.survey(ctx, all); err != nil {
		return err
	}
	// The replica that is furthest on leads its shard.
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(b.shardFormat, a.shardFormat) })
	leaders := map[int]*node{}
	for _, n := range nodes {
		leaders[n.shard] = cmp.Or(leaders[n.shard], n)
		if n.outdated() {
			if err := s.cluster.buildShard(ctx, n, leaders[n.shard]); err != nil {
				return n.blame(err)
			}
		}
	}
	for _, n := range nodes {
		if n.outdated() {
			if err := s.cluster.buildFront(ctx, n); err != nil {
				return n.blame(err)
			}
		}
	}
	// An upgrade has every server up. Otherwise a shard that is down only gets its front later, and has its health.
	if len(nodes) < len(all) {
		return nil
	}
	return errors.Join(s.onShards(func(_ int, shard *Store) error { return shard.refreshHealth(ctx, justWritten{}) })...)
}

// survey only reads. It leaves out a node that is down, unless the store has yet to be created or upgraded.
func (c *cluster) survey(ctx context.Context, all []*node) (up []*node, err error) {
	var down error
	current := false
	for _, n := range all {
		if err := n.conn.Ping(ctx); err != nil {
			down = n.blame(err)
			continue
		}
		if err := c.inspect(ctx, n); err != nil {
			return nil, n.blame(err)
		}
		up, current = append(up, n), current || compareFormat(n.frontFormat) == nil
	}
	if down != nil && !current {
		return nil, fmt.Errorf("every server must be up to create or upgrade the store: %w", down)
	}
	return up, nil
}

func (c *cluster) inspect(ctx context.Context, n *node) error {
	// The layout is written before any format, so it is read after them.
	var errs [2]error
	n.frontFormat, errs[0] = n.format(ctx, c.database)
	n.shardFormat, errs[1] = n.format(ctx, c.shardDatabase())
	stored, shard, err := n.storedLayout(ctx, c.database)
	if err := cmp.Or(errs[0], errs[1], err); err != nil {
		return err
	}
	if err := compareFormat(max(n.frontFormat, n.shardFormat)); err != nil && !errors.Is(err, errOlderFormat) {
		return err
	}
	switch {
	case shard == 0 && n.frontFormat+n.shardFormat > 0:
		return fmt.Errorf("%s or %s holds a store that is not sharded: export it, and import into a new database", c.database, c.shardDatabase())
	case shard != 0 && (stored != c.layout || int(shard) != n.shard):
		return fmt.Errorf("it was set up as shard %d of %d in cluster %s (replicated: %t), which is not what ClickHouse's configuration says now: restore that",
			shard, stored.shardCount, stored.name, stored.replicated)
	}
	return nil
}
