package sharded

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/rig"
	"github.com/commitaudit/commitaudit/test/size"
)

const tables = "SELECT database, name, uuid, total_rows FROM system.tables WHERE database LIKE 'audit%'"

func TestMigrationsOnACluster(t *testing.T) {
	t.Parallel()
	first, second := twoShards(t)
	file := rig.File(t, string(spans("billing", poll(0, 3), done(0, 3), commit(3))))
	on := func(t *testing.T, database string, s *server) user {
		return user{t, dsn(database, s) + "&cluster=main"}
	}

	t.Run("several nodes start at once", func(t *testing.T) {
		var nodes []*rig.Serve
		for _, s := range slices.Repeat([]*server{first, second}, size.Pick(1, 2)) {
			nodes = append(nodes, on(t, "audit", s).launch("--roles", "show"))
		}
		for _, node := range nodes {
			node.AwaitProbe("200 ").Stop()
		}
		for _, s := range []*server{first, second} {
			assert.Equal(t, "0", s.Rows("audit_shard", "SELECT count() - uniqExact(version_id) FROM commitaudit_migrations"), "migrations that ran again")
			assert.Equal(t, "audit\naudit_shard", s.Rows("", "SELECT name FROM system.databases WHERE name LIKE 'audit%'"), "databases")
			assert.Equal(t, "1", s.Rows("audit", "SELECT count() FROM commitaudit_migrations"), "fronts that were built")
		}
	})
	t.Run("an interrupted one is finished", func(t *testing.T) {
		second.Execute("DROP TABLE audit.commitaudit_migrations")
		second.Execute("DROP TABLE audit.findings")
		user{t, dsn("audit", second)}.fails("serve and import set it up", "findings")
		user{t, dsn("audit", first)}.ok("import", file)
		assert.Equal(t, "3,0", second.Rows("audit", "SELECT (SELECT count() FROM records), (SELECT count() FROM findings)"), "records")
	})
	t.Run("an older format is upgraded", func(t *testing.T) {
		for _, s := range []*server{first, second} {
			for _, database := range []string{"audit", "audit_shard"} {
				s.Execute("DELETE FROM " + database + ".commitaudit_migrations WHERE version_id > 8")
				s.Execute("DROP TABLE " + database + ".group_verdicts")
			}
		}
		user{t, dsn("audit", second)}.ok("import", file)
		assert.Equal(t, "3,1", first.Rows("audit", "SELECT (SELECT count() FROM records), (SELECT count() FROM streams)"), "rows")
	})
	t.Run("a newer format on one server leaves all untouched", func(t *testing.T) {
		first.Execute("DROP TABLE audit.commitaudit_migrations")
		second.Execute("INSERT INTO audit_shard.commitaudit_migrations (version_id, is_applied) VALUES (999, 1)")
		first.Execute("SYSTEM STOP MERGES")
		second.Execute("SYSTEM STOP MERGES")
		before := first.Rows("", tables) + second.Rows("", tables)
		on(t, "audit", first).fails("shard 2 at "+second.Address+": the store has format 999", "import", file)
		assert.Equal(t, before, first.Rows("", tables)+second.Rows("", tables), "tables")
	})
	t.Run("a plain store stays plain", func(t *testing.T) {
		user{t, dsn("plain", first)}.ok("import", file)
		on(t, "plain", first).fails("not sharded", "import", file)
		user{t, dsn("plain", first)}.ok("findings")
		user{t, dsn("other", first) + "&cluster=mian"}.fails("cluster mian: system.clusters has none", "import", file)
	})
	t.Run("a changed cluster is refused", func(t *testing.T) {
		on(t, "kept", first).ok("import", file)
		second.Kill()
		on(t, "fresh", first).fails("every server must be up", "import", file)

		third := newServer(t)
		for _, change := range []struct{ servers, want string }{
			{remoteServers([]*server{first}), "made for 2 shards, but ClickHouse's cluster main now has 1"},
			{remoteServers([]*server{first}, []*server{second, third}), "made without replication"},
			{remoteServers([]*server{second}, []*server{first}), "it was set up as shard 1 of 2"},
		} {
			first.Kill()
			first.Settings = change.servers
			first.Start()
			user{t, dsn("kept", first)}.fails(change.want, "import", file)
		}
	})
}
