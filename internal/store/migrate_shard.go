package store

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/commitaudit/commitaudit/schema"
)

// draftSuffix names a database that lasts as long as a new shard's migrations.
const draftSuffix = "_commitaudit_draft"

// buildShard runs the migrations if the node leads its shard, and otherwise follows the leader.
func (c *cluster) buildShard(ctx context.Context, n, leader *node) (err error) {
	err = n.execute(ctx,
		"CREATE DATABASE IF NOT EXISTS "+quoted(c.database),
		// A view appears with its row, where a table would be empty for a moment.
		fmt.Sprintf("CREATE VIEW IF NOT EXISTS %s.%s AS SELECT '%s' AS cluster, toUInt32(%d) AS shards, %t AS replicated, toUInt32(%d) AS shard",
			quoted(c.database), layoutTable, c.name, c.shardCount, c.replicated, n.shard),
		"CREATE DATABASE IF NOT EXISTS "+quoted(c.shardDatabase()),
		c.replicatedIfNeeded(fmt.Sprintf(createParked, quoted(c.shardDatabase())), n))
	if err != nil {
		return err
	}
	source := c.shardDatabase()
	switch {
	case n != leader:
	case n.shardFormat == 0:
		// A new shard gets its tables in their last shape, without the changes that led there.
		source = c.database + draftSuffix
		drop := "DROP DATABASE IF EXISTS " + quoted(source)
		if err = n.execute(ctx, drop, "CREATE DATABASE "+quoted(source)); err == nil {
			err = runMigrations(ctx, relocated(n.options, source, n.options.Addr...), schema.Migrations)
		}
		defer func() { err = cmp.Or(err, n.execute(ctx, drop)) }()
	default:
		var files fs.FS
		if files, err = c.migrationsFor(n); err == nil {
			err = runMigrations(ctx, relocated(n.options, source, n.options.Addr...), files)
		}
	}
	if err != nil {
		return err
	}
	return c.copyDefinitions(ctx, leader, source, n)
}

var mergeTreeClause = regexp.MustCompile(`ENGINE = ((?:Replacing|Aggregating|Summing)?MergeTree)\b(?:\((\w+)\))?`)

// replicatedIfNeeded makes the tables in some SQL replicated ones, if the cluster's are.
func (c *cluster) replicatedIfNeeded(sql string, n *node) string {
	if !c.replicated {
		return sql
	}
	path := fmt.Sprintf("/commitaudit/%s/%s/%d/{table}", c.name, c.database, n.shard)
	return strings.ReplaceAll(mergeTreeClause.ReplaceAllString(sql, "ENGINE = Replicated$1('"+path+"', '{replica}', $2)"), "'{replica}', )", "'{replica}')")
}

func (c *cluster) migrationsFor(n *node) (fs.FS, error) {
	files := fstest.MapFS{}
	names, err := fs.Glob(schema.Migrations, migrationsFolder+"/*")
	for _, name := range names {
		text, err := schema.Migrations.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files[name] = &fstest.MapFile{Data: []byte(c.replicatedIfNeeded(string(text), n))}
	}
	return files, err
}

// copyDefinitions gives a node the tables that it lacks of one of the leader's databases, all its views, and last its format.
// Keeper carries a migration's changes to the tables that a replica already has.
func (c *cluster) copyDefinitions(ctx context.Context, leader *node, source string, n *node) error {
	definitions, err := leader.definitions(ctx, source)
	if err != nil {
		return err
	}
	var statements []string
	for _, d := range definitions {
		create := renamed(d.create, source, c.shardDatabase())
		if rest, isView := strings.CutPrefix(create, "CREATE VIEW "); isView {
			statements = append(statements, "CREATE OR REPLACE VIEW "+rest)
			continue
		}
		create = strings.Replace(create, "CREATE TABLE ", "CREATE TABLE IF NOT EXISTS ", 1)
		// The format is not replicated: it says how far this server's own views and tables are.
		if d.name != versionTable {
			create = c.replicatedIfNeeded(create, n)
		}
		statements = append(statements, create)
	}
	if err := n.execute(ctx, statements...); err != nil {
		return err
	}
	var versions []int64
	if err := leader.conn.QueryRow(ctx, "SELECT groupUniqArray(version_id) FROM "+quoted(source)+"."+versionTable).Scan(&versions); err != nil {
		return err
	}
	table := quoted(c.shardDatabase()) + "." + versionTable
	return n.conn.Exec(ctx, "INSERT INTO "+table+" (version_id, is_applied) SELECT arrayJoin(?) AS version, 1 WHERE version NOT IN (SELECT version_id FROM "+table+")", versions)
}

// renamed moves the server's SQL from one database to another.
func renamed(sql, from, to string) string {
	return strings.NewReplacer(quoted(from)+".", quoted(to)+".", " "+from+".", " "+quoted(to)+".").Replace(sql)
}

// definition is a table or a view. Only a view has a query.
type definition struct{ name, create, query string }

// definitions puts each view after what it selects from.
func (n *node) definitions(ctx context.Context, database string) (ordered []definition, err error) {
	left, err := selectAll(ctx, n.Store, func(d *definition) []any { return []any{&d.name, &d.create, &d.query} },
		"SELECT name, create_table_query, as_select FROM system.tables WHERE database = ? ORDER BY name", database)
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
