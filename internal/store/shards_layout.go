package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

const (
	layoutTable = "commitaudit_layout"
	// shardSuffix turns the name of the front's database into that of each shard's.
	shardSuffix = "_shard"
	// shardDialTimeout is short, since a shard's other replicas wait behind a dead one.
	shardDialTimeout = 5 * time.Second
	notConfigured    = 139
)

// plainName needs no quoting in a string, a Keeper path or the server's own SQL.
var plainName = regexp.MustCompile(`^[\w-]+$`)

// layout is what each server remembers of the cluster. It never changes.
type layout struct {
	name       string
	shardCount uint32
	replicated bool
}

// cluster is a layout, as the server's configuration has it today.
type cluster struct {
	layout
	database string
	shards   []*Store
}

func (c *cluster) shardDatabase() string { return c.database + shardSuffix }

// storedLayout also returns the server's own shard. That is 0 where the database is no front.
func (s *Store) storedLayout(ctx context.Context, database string) (stored layout, shard uint32, err error) {
	var exists bool
	err = s.conn.QueryRow(ctx, "SELECT toBool(count()) FROM system.tables WHERE database = ? AND name = ?", database, layoutTable).Scan(&exists)
	if err == nil && exists {
		err = s.conn.QueryRow(ctx, "SELECT cluster, shards, replicated, shard FROM "+quoted(database)+"."+layoutTable).
			Scan(&stored.name, &stored.shardCount, &stored.replicated, &shard)
	}
	if err != nil {
		err = fmt.Errorf("read the store's layout: %w", err)
	}
	return stored, shard, err
}

// followLayout makes s a front, if its database is one.
func (s *Store) followLayout(ctx context.Context) error {
	stored, shard, err := s.storedLayout(ctx, s.options.Auth.Database)
	if err != nil || shard == 0 {
		return err
	}
	addresses, err := s.addresses(ctx, stored.name)
	switch {
	case err != nil:
		return err
	case len(addresses) != int(stored.shardCount):
		return fmt.Errorf("the store was made for %d shards, but ClickHouse's cluster %s now has %d, so groups would be looked for on the wrong ones: "+
			"restore the cluster, or export and import into a new database", stored.shardCount, stored.name, len(addresses))
	case !stored.replicated && hasReplicas(addresses):
		return fmt.Errorf("the store was made without replication, but ClickHouse's cluster %s now has replicas: "+
			"restore the cluster, or export and import into a new database", stored.name)
	}
	return s.becomeFront(ctx, stored, addresses)
}

// spreadOver makes s the front of a store that Migrate has yet to create.
func (s *Store) spreadOver(ctx context.Context, name string) error {
	if s.isFront() {
		if s.cluster.name != name {
			return fmt.Errorf("the store is spread over ClickHouse's cluster %s, not %s", s.cluster.name, name)
		}
		return nil
	}
	if !plainName.MatchString(name) || !plainName.MatchString(s.options.Auth.Database) {
		return errors.New("the names of a sharded store's database and cluster may hold only letters, digits, _ and -")
	}
	addresses, err := s.addresses(ctx, name)
	if err != nil {
		return err
	}
	replicates, err := s.canReplicate(ctx)
	if err != nil {
		return fmt.Errorf("ask whether ClickHouse can replicate: %w", err)
	}
	if !replicates && hasReplicas(addresses) {
		return fmt.Errorf("ClickHouse's cluster %s has replicas, so its servers need Keeper and the macro {replica}", name)
	}
	return s.becomeFront(ctx, layout{name, uint32(len(addresses)), replicates}, addresses)
}

// canReplicate looks for the macro {replica}, and for Keeper.
func (s *Store) canReplicate(ctx context.Context) (named bool, err error) {
	err = s.conn.QueryRow(ctx, "SELECT toBool(count()) FROM system.macros WHERE macro = 'replica'").Scan(&named)
	if err != nil || !named {
		return false, err
	}
	// Every kind of server has this table. It names the first part of the configuration that it misses, and Keeper comes first.
	err = s.conn.Exec(ctx, "SELECT count() FROM system.distributed_ddl_queue")
	if hasCode(err, notConfigured) {
		return !strings.Contains(strings.ToLower(err.Error()), "keeper"), nil
	}
	return err == nil, err
}

func hasReplicas(addresses [][]string) bool {
	return slices.ContainsFunc(addresses, func(replicas []string) bool { return len(replicas) > 1 })
}

// addresses lists each shard's replicas.
func (s *Store) addresses(ctx context.Context, name string) (shards [][]string, err error) {
	err = s.each(ctx, func(rows driver.Rows) error {
		var shard, weight uint32
		var host string
		var port uint16
		if err := rows.Scan(&shard, &weight, &host, &port); err != nil {
			return err
		}
		if weight != 1 {
			return fmt.Errorf("shard %d has the weight %d, and each must have 1", shard, weight)
		}
		address := net.JoinHostPort(host, strconv.Itoa(int(port)))
		if slices.Contains(slices.Concat(shards...), address) {
			return fmt.Errorf("it lists %s twice, and a server can hold only one replica of one shard", address)
		}
		if int(shard) > len(shards) {
			shards = append(shards, nil)
		}
		shards[len(shards)-1] = append(shards[len(shards)-1], address)
		return nil
	}, "SELECT shard_num, shard_weight, host_name, port FROM system.clusters WHERE cluster = ? ORDER BY shard_num, replica_num", name)
	if err == nil && len(shards) == 0 {
		err = errors.New("system.clusters has none of that name")
	}
	if err != nil {
		return nil, fmt.Errorf("ClickHouse's cluster %s: %w", name, err)
	}
	return shards, nil
}

// becomeFront connects to no shard yet, so that any of them may be down.
func (s *Store) becomeFront(ctx context.Context, of layout, addresses [][]string) error {
	if s.options.Protocol != clickhouse.Native {
		return errors.New("a sharded store needs a DSN that begins with clickhouse://, since system.clusters lists the native ports")
	}
	var fixedSettings bool
	if err := s.conn.QueryRow(ctx, "SELECT toBool(getSetting('readonly') = 1)").Scan(&fixedSettings); err != nil {
		return err
	}
	// Every server has the front, so the others stand in for those that the DSN names.
	options := relocated(s.options, s.options.Auth.Database, slices.Concat(s.options.Addr, slices.Concat(addresses...))...)
	options.DialTimeout = cmp.Or(options.DialTimeout, shardDialTimeout)
	s.cluster = &cluster{layout: of, database: options.Auth.Database}
	for i, replicas := range addresses {
		shard, err := newShard(relocated(options, s.cluster.shardDatabase(), replicas...))
		if err != nil {
			return err
		}
		shard.cluster, shard.number = s.cluster, i+1
		s.cluster.shards = append(s.cluster.shards, shard)
	}
	if !fixedSettings {
		maps.Copy(options.Settings, clickhouse.Settings{
			"skip_unavailable_shards": 0, "distributed_foreground_insert": 1, "distributed_product_mode": "global", "load_balancing": "in_order",
		})
	}
	conn, err := clickhouse.Open(options)
	if err != nil {
		return err
	}
	alone := s.replicas[0]
	s.conn, s.options, s.replicas = conn, options, nil
	return errors.Join(alone.queries.Close(), alone.locks.Close())
}
