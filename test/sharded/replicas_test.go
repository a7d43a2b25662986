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

	"github.com/commitaudit/commitaudit/internal/store"
	"github.com/commitaudit/commitaudit/test/must"
)

const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// startZooKeeper returns its port.
func startZooKeeper(t *testing.T) int {
	if _, err := os.Stat(zooKeeperJar); err != nil {
		leave := t.Skipf
		if os.Getenv("CI") == "true" {
			leave = t.Fatalf
		}
		leave("this test needs Debian's package zookeeper: %v", err)
	}
	port := freePort()
	config := write(t, fmt.Sprintf("dataDir=%s\nclientPort=%d\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\nforceSync=no\n", t.TempDir(), port))
	java := exec.CommandContext(t.Context(), "java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-cp", zooKeeperJar, "org.apache.zookeeper.server.ZooKeeperServerMain", config)
	must.Succeed(t, java.Start())
	t.Cleanup(func() { _ = java.Wait() })
	await(t, "ZooKeeper", func() string {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return err.Error()
		}
		defer conn.Close()
		// It listens before it serves.
		fmt.Fprint(conn, "srvr")
		_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
		status, _ := io.ReadAll(conn)
		return lacks(string(status), "Mode: standalone")
	})
	return port
}

// An embedded engine creates a replicated table and enters it in Keeper, but cannot activate it. So here none takes a row.
func TestReplicatedTablesAreCreatedInKeeper(t *testing.T) {
	t.Parallel()
	keeper := startZooKeeper(t)
	first, twin, second := newServer(t), newServer(t), newServer(t)
	for _, s := range []*server{first, twin, second} {
		s.overrides = remoteServers([]*server{first, twin}, []*server{second}) +
			fmt.Sprintf("<zookeeper><node><host>127.0.0.1</host><port>%d</port></node></zookeeper><macros><replica>r%d</replica></macros>", keeper, s.port)
	}
	start(first, twin, second)
	collector := user{t, dsn("audit", second) + "&cluster=main&insert_keeper_max_retries=0"}.launch("--roles", "receive").probed("spans cannot be stored")
	user{t, dsn("alone", second)}.serve("--roles", "show").stop()

	const engines = "SELECT name, %s, sorting_key FROM system.tables WHERE database = '%s' AND engine LIKE '%%MergeTree' AND name NOT IN ('commitaudit_migrations', 'parked')"
	const columns = "SELECT table, name, type, default_expression FROM system.columns WHERE database = '%s' AND table != 'parked'"
	for s, shard := range map[*server]int{first: 1, twin: 1, second: 2} {
		equal(t, "engines", s.rows("", fmt.Sprintf(engines, "engine", "audit_shard")), second.rows("", fmt.Sprintf(engines, "'Replicated' || engine", "alone")))
		equal(t, "columns", s.rows("", fmt.Sprintf(columns, "audit_shard")), second.rows("", fmt.Sprintf(columns, "alone")))
		equal(t, "the place in Keeper", s.rows("", "SELECT zookeeper_path, replica_name FROM system.replicas WHERE table = 'evidence'"),
			fmt.Sprintf("/commitaudit/main/audit/%d/evidence,r%d", shard, s.port))
		contains(t, s.rows("audit_shard", "SHOW CREATE TABLE checkpoints"), "'{replica}', updated_at)")
		contains(t, s.rows("audit_shard", "SHOW CREATE TABLE parked"), "'{replica}', delivered)")
		equal(t, "groups", s.rows("audit", "SELECT count() FROM group_health"), "0")
	}
	contains(t, fmt.Sprint(post(collector.otlp, spans("billing", poll(0, 10)))), "status 503")
}

// The tables here are plain ones that only the layout calls replicated, so each replica shows what was written to it.
func TestAShardWithTwoReplicas(t *testing.T) {
	t.Parallel()
	first, twin := newServer(t), newServer(t)
	first.overrides = remoteServers([]*server{first})
	twin.overrides = remoteServers([]*server{twin})
	start(first, twin)
	for _, s := range []*server{first, twin} {
		user{t, dsn("audit", s) + "&cluster=main"}.serve("--roles", "show").stop()
		s.execute("CREATE OR REPLACE VIEW audit.commitaudit_layout AS SELECT 'main' AS cluster, toUInt32(1) AS shards, true AS replicated, toUInt32(1) AS shard")
		s.kill()
		s.overrides = remoteServers([]*server{first, twin})
	}
	start(twin)
	open := func() *store.Store {
		db, err := store.Open(t.Context(), strings.Replace(dsn("audit", twin), "password-env="+passwordVariable, "password-file="+write(t, password), 1))
		must.Succeed(t, err)
		t.Cleanup(func() { db.Close() })
		return db.Shards()[0]
	}

	// The first replica is down, and the second takes its place.
	collector := user{t, dsn("audit", first, twin)}.serve("--roles", "receive")
	must.Succeed(t, post(collector.otlp, spans("billing", poll(0, 10))))
	equal(t, "records on the second replica", twin.rows("audit_shard", "SELECT count() FROM records"), "10")
	holder, rival := open(), open()
	held, release, err := holder.LockWatcher(t.Context(), "east")
	must.Succeed(t, err)
	defer release()

	// Its return lets in no second holder, and the holder goes on reading its own writes.
	start(first)
	_, _, err = rival.LockWatcher(t.Context(), "east")
	equal(t, "a rival's error", err, store.ErrLocked)
	must.Succeed(t, holder.PostQuestions(held, nil))
	const posted = "SELECT count() FROM checkpoints"
	equal(t, "rows on each replica", first.rows("audit_shard", posted)+twin.rows("audit_shard", posted), "01")

	// A replica that cannot show that it has caught up is not analyzed.
	_, _, err = rival.Lock(t.Context())
	contains(t, fmt.Sprint(err), "wait for the other replicas' evidence")

	twin.kill()
	<-held.Done()
}
