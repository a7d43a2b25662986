package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/commitaudit/commitaudit/schema"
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
		if leaders[n.shard] = cmp.Or(leaders[n.shard], n); n.outdated() {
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
	return nil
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

func (c *cluster) buildShard(ctx context.Context, n, leader *node) error {
	err := n.execute(ctx,
		"CREATE DATABASE IF NOT EXISTS "+quoted(c.database),
		// A view appears with its row, where a table would be empty for a moment.
		fmt.Sprintf("CREATE VIEW IF NOT EXISTS %s.%s AS SELECT '%s' AS cluster, toUInt32(%d) AS shards, %t AS replicated, toUInt32(%d) AS shard",
			quoted(c.database), layoutTable, c.name, c.shardCount, c.replicated, n.shard),
		"CREATE DATABASE IF NOT EXISTS "+quoted(c.shardDatabase()))
	if err != nil {
		return err
	}
	if n != leader {
		return c.copyDefinitions(ctx, leader, n)
	}
	var files fs.FS = schema.Migrations
	if c.replicated {
		if files, err = replicatedMigrations(fmt.Sprintf("/commitaudit/%s/%s/%d/{table}", c.name, c.database, n.shard)); err != nil {
			return err
		}
	}
	if err := runMigrations(ctx, relocated(n.options, c.shardDatabase(), n.options.Addr...), files); err != nil {
		return err
	}
	// The leader's own views need the full names too.
	return c.copyDefinitions(ctx, n, n)
}

var engineClause = regexp.MustCompile(`(?m)^ENGINE = (\w*MergeTree)(?:\((.+)\))?`)

func replicatedMigrations(keeperPath string) (fs.FS, error) {
	files := fstest.MapFS{}
	names, err := fs.Glob(schema.Migrations, migrationsFolder+"/*")
	for _, name := range names {
		text, err := schema.Migrations.ReadFile(name)
		if err != nil {
			return nil, err
		}
		text = engineClause.ReplaceAll(text, []byte("ENGINE = Replicated$1('"+keeperPath+"', '{replica}', $2)"))
		files[name] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(string(text), "'{replica}', )", "'{replica}')"))}
	}
	return files, err
}

// copyDefinitions gives a replica the leader's tables as they are now. Keeper would refuse the shape that the
// first migration gives them, and brings the later changes to the tables that it already has.
func (c *cluster) copyDefinitions(ctx context.Context, leader, n *node) error {
	definitions, err := leader.definitions(ctx, c.shardDatabase())
	if err != nil {
		return err
	}
	var statements []string
	for _, d := range definitions {
		if rest, isView := strings.CutPrefix(d.create, "CREATE VIEW "); isView {
			statements = append(statements, "CREATE OR REPLACE VIEW "+rest)
		} else {
			statements = append(statements, strings.Replace(d.create, "CREATE TABLE ", "CREATE TABLE IF NOT EXISTS ", 1))
		}
	}
	if err := n.execute(ctx, statements...); err != nil {
		return err
	}
	var versions []int64
	table := quoted(c.shardDatabase()) + "." + versionTable
	if err := leader.conn.QueryRow(ctx, "SELECT groupUniqArray(version_id) FROM "+table).Scan(&versions); err != nil {
		return err
	}
	return n.conn.Exec(ctx, "INSERT INTO "+table+" (version_id, is_applied) SELECT arrayJoin(?) AS version, 1 WHERE version NOT IN (SELECT version_id FROM "+table+")", versions)
}

// definition is a table or a view. Only a view has a query.
type definition struct{ name, create, query string }

// definitions puts each view after what it selects from.
func (n *node) definitions(ctx context.Context, database string) (ordered []definition, err error) {
	var left []definition
	err = n.each(ctx, func(rows driver.Rows) error {
		var d definition
		err := rows.Scan(&d.name, &d.create, &d.query)
		left = append(left, d)
		return err
	}, "SELECT name, create_table_query, as_select FROM system.tables WHERE database = ? ORDER BY name", database)
	// The server adds the database to every name but that of a view with parameters, and a query from another server has no current one.
	for _, called := range left {
		if viewParameter.MatchString(called.query) {
			qualify := strings.NewReplacer("FROM "+called.name+"(", "FROM "+quoted(database)+"."+called.name+"(").Replace
			for i, d := range left {
				left[i].create, left[i].query = qualify(d.create), qualify(d.query)
			}
		}
	}
	for len(left) > 0 {
		free := max(0, slices.IndexFunc(left, func(view definition) bool {
			return !slices.ContainsFunc(left, func(other definition) bool {
				return other.name != view.name && regexp.MustCompile(`(FROM|JOIN) (\S+\.)?`+regexp.QuoteMeta(other.name)+`\b`).MatchString(view.query)
			})
		}))
		ordered = append(ordered, left[free])
		left = slices.Delete(left, free, free+1)
	}
	return ordered, err
}

func (s *Store) execute(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if err := s.conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%.80s: %w", statement, err)
		}
	}
	return nil
}
