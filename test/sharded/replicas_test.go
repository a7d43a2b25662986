package sharded

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/test/loopback"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// startZooKeeper returns its port.
func startZooKeeper(t *testing.T) string {
	_, err := os.Stat(zooKeeperJar)
	must.Have(t, "Debian's package zookeeper", err)
	address := loopback.Reserve()
	_, port, _ := strings.Cut(address, ":")
	config := rig.File(t, fmt.Sprintf("dataDir=%s\nclientPort=%s\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\nforceSync=no\n", t.TempDir(), port))
	rig.Start(t, exec.Command("java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-cp", zooKeeperJar, "org.apache.zookeeper.server.ZooKeeperServerMain", config))
	rig.Await(t, "ZooKeeper", func() string {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err.Error()
		}
		defer conn.Close()
		// It listens before it serves.
		fmt.Fprint(conn, "srvr")
		_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
		status, _ := io.ReadAll(conn)
		return rig.Lacks(string(status), "Mode: standalone")
	})
	return port
}

// An embedded engine creates a replicated table and enters it in Keeper, but cannot activate it. So here none takes a row.
func TestReplicatedTablesAreCreatedInKeeper(t *testing.T) {
	t.Parallel()
	keeper := startZooKeeper(t)
	first, twin, second := newServer(t), newServer(t), newServer(t)
	for _, s := range []*server{first, twin, second} {
		s.Settings = remoteServers([]*server{first, twin}, []*server{second}) +
			fmt.Sprintf("<zookeeper><node><host>127.0.0.1</host><port>%s</port></node></zookeeper><macros><replica>r%s</replica></macros>", keeper, s.Port)
	}
	first.Start(twin, second)
	collector := user{t, dsn("audit", second) + "&cluster=main&insert_keeper_max_retries=0"}.launch("--roles", "receive").AwaitProbe("spans cannot be stored")
	user{t, dsn("alone", second)}.serve("--roles", "show").Stop()

	const engines = "SELECT name, %s, sorting_key FROM system.tables WHERE database = '%s' AND engine LIKE '%%MergeTree' AND name NOT IN ('commitaudit_migrations', 'parked')"
	const columns = "SELECT table, name, type, default_expression FROM system.columns WHERE database = '%s' AND table != 'parked'"
	for s, shard := range map[*server]int{first: 1, twin: 1, second: 2} {
		assert.Equal(t, second.Rows("", fmt.Sprintf(engines, "'Replicated' || engine", "alone")), s.Rows("", fmt.Sprintf(engines, "engine", "audit_shard")), "engines")
		assert.Equal(t, second.Rows("", fmt.Sprintf(columns, "alone")), s.Rows("", fmt.Sprintf(columns, "audit_shard")), "columns")
		assert.Equal(t, fmt.Sprintf("/commitaudit/main/audit/%d/evidence,r%s", shard, s.Port),
			s.Rows("", "SELECT zookeeper_path, replica_name FROM system.replicas WHERE table = 'evidence'"), "the place in Keeper")
		assert.Contains(t, s.Rows("audit_shard", "SHOW CREATE TABLE checkpoints"), "'{replica}', updated_at)")
		assert.Contains(t, s.Rows("audit_shard", "SHOW CREATE TABLE parked"), "'{replica}', delivered)")
		assert.Equal(t, "0", s.Rows("audit", "SELECT count() FROM group_health"), "groups")
	}
	assert.ErrorContains(t, collector.Post(t.Context(), spans("billing", poll(0, 10))), "status 503")
}

// The tables here are plain ones that only the layout calls replicated, so each replica shows what was written to it.
func TestAShardWithTwoReplicas(t *testing.T) {
	t.Parallel()
	first, twin := newServer(t), newServer(t)
	first.Settings = remoteServers([]*server{first})
	twin.Settings = remoteServers([]*server{twin})
	first.Start(twin)
	for _, s := range []*server{first, twin} {
		user{t, dsn("audit", s) + "&cluster=main"}.serve("--roles", "show").Stop()
		s.Execute("CREATE OR REPLACE VIEW audit.commitaudit_layout AS SELECT 'main' AS cluster, toUInt32(1) AS shards, true AS replicated, toUInt32(1) AS shard")
		s.Kill()
		s.Settings = remoteServers([]*server{first, twin})
	}
	twin.Start()
	open := func() *store.Store {
		db, err := store.Open(t.Context(), strings.Replace(dsn("audit", twin), "password-env="+passwordVariable, "password-file="+rig.File(t, password), 1))
		must.Succeed(t, err)
		t.Cleanup(func() { db.Close() })
		return db.Shards()[0]
	}

	// The first replica is down, and the second takes its place.
	collector := user{t, dsn("audit", first, twin)}.serve("--roles", "receive")
	must.Succeed(t, collector.Post(t.Context(), spans("billing", poll(0, 10))))
	assert.Equal(t, "10", twin.Rows("audit_shard", "SELECT count() FROM records"), "records on the second replica")
	holder, rival := open(), open()
	held, release, err := holder.LockWatcher(t.Context(), "east")
	must.Succeed(t, err)
	defer release()

	// Its return lets in no second holder, and the holder goes on reading its own writes.
	first.Start()
	_, _, err = rival.LockWatcher(t.Context(), "east")
	assert.Same(t, store.ErrLocked, err, "a rival's error")
	must.Succeed(t, holder.PostQuestions(held, nil))
	const posted = "SELECT count() FROM checkpoints"
	assert.Equal(t, "01", first.Rows("audit_shard", posted)+twin.Rows("audit_shard", posted), "rows on each replica")

	// A replica that cannot show that it has caught up is not analyzed.
	_, _, err = rival.Lock(t.Context())
	assert.ErrorContains(t, err, "wait for the other replicas' evidence")

	twin.Kill()
	<-held.Done()
}
