package sharded

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"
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
	must(t, java.Start())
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

// Embedded engines cannot fetch parts from each other, so here a second replica is one that lags for ever.
func TestReplicatedTables(t *testing.T) {
	t.Parallel()
	keeper := startZooKeeper(t)
	first, twin, second := newServer(t), newServer(t), newServer(t)
	noParts := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(noParts.Close)
	configure := func(shards ...[]*server) {
		for _, s := range []*server{first, twin, second} {
			s.overrides = remoteServers(shards...) + fmt.Sprintf("<zookeeper><node><host>127.0.0.1</host><port>%d</port></node></zookeeper>"+
				"<interserver_http_host>127.0.0.1</interserver_http_host><interserver_http_port>%d</interserver_http_port>"+
				"<macros><replica>r%d</replica></macros>", keeper, noParts.Listener.Addr().(*net.TCPAddr).Port, s.port)
		}
	}
	const engines = "SELECT DISTINCT engine LIKE 'Replicated%' FROM system.tables WHERE database = 'audit_shard' AND engine LIKE '%MergeTree' AND name != 'commitaudit_migrations'"

	// A server with Keeper gets replicated tables even before it has a second replica.
	configure([]*server{first}, []*server{second})
	start(first, second)
	u, s := user{t, dsn("audit", first) + "&cluster=main"}, simulate(3000, 3020)
	equal(t, "mistakes", s.wrong(u.audit("import", s.file(t)).Findings), "")
	for _, server := range []*server{first, second} {
		equal(t, "engines are replicated", server.rows("", engines), "1")
		equal(t, "evidence is stored", server.rows("audit_shard", "SELECT count() > 0 FROM events"), "1")
	}
	u.serve("--roles", "analyze", "--keep-evidence", "2d").stop()

	first.kill()
	configure([]*server{first, twin}, []*server{second})
	start(first, twin)
	analyzer := u.serve("--roles", "analyze")
	equal(t, "the new replica's engines are replicated", twin.rows("", engines), "1")
	equal(t, "replicas of each table", twin.rows("", "SELECT DISTINCT total_replicas FROM system.replicas"), "2")
	const shape = "SELECT database, table, name, type FROM system.columns WHERE database LIKE 'audit%'"
	equal(t, "the new replica's columns", twin.rows("", shape), first.rows("", shape))
	await(t, "the lock on both replicas", func() string { return differs(first.analyzer() != "" && twin.analyzer() != "", true) })

	// The replica that is left lacks acknowledged evidence, so it must not be judged.
	first.kill()
	await(t, "the analysis to wait", func() string {
		return differs(twin.rows("", "SELECT count() FROM system.processes WHERE query LIKE 'SYSTEM SYNC REPLICA%'"), "1")
	})
	await(t, "the wait to show", func() string { return lacks(analyzer.get("/readyz"), "shard 1: the analysis is not running") })
	equal(t, "checkpoints on the lagging replica", twin.rows("audit_shard", "SELECT count() FROM checkpoints"), "0")

	// It does take evidence.
	collector := user{t, dsn("audit", first, twin)}.serve("--roles", "receive")
	for _, group := range []string{"a", "b", "c", "d", "e", "f"} {
		must(t, post(collector.otlp, spans(group, "orders", poll(0, 10))))
	}
	equal(t, "evidence is on the replica", twin.rows("audit_shard", "SELECT count() > 0 FROM events"), "1")
}
