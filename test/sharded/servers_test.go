package sharded

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commitaudit/commitaudit/test/rig"
)

const (
	password = "s3cret/?#"
	accounts = `<users><audit><password>` + password + `</password><profile>default</profile></audit>
<viewer><password>` + password + `</password><profile>viewer</profile>
<grants><query>GRANT SELECT ON audit.*</query><query>GRANT SELECT ON audit_shard.*</query><query>GRANT SELECT ON system.clusters</query></grants></viewer></users>
<profiles><viewer><readonly>1</readonly></viewer></profiles>`
)

type server = rig.ClickHouse

func newServer(t *testing.T) *server {
	s := rig.NewClickHouse(t, t.TempDir())
	s.Accounts = accounts
	return s
}

// remoteServers defines the cluster "main", with a list of replicas for each shard.
func remoteServers(shards ...[]*server) string {
	var xml strings.Builder
	for _, replicas := range shards {
		xml.WriteString("<shard><internal_replication>true</internal_replication>")
		for _, s := range replicas {
			fmt.Fprintf(&xml, "<replica><host>127.0.0.1</host><port>%s</port><user>audit</user><password>%s</password></replica>", s.Port, password)
		}
		xml.WriteString("</shard>")
	}
	return "<remote_servers><main>" + xml.String() + "</main></remote_servers>"
}

// clusters bounds those that run at once. More would only slow each other down, while all their processes keep polling.
var clusters = make(chan struct{}, 3)

func twoShards(t *testing.T) (first, second *server) {
	clusters <- struct{}{}
	t.Cleanup(func() { <-clusters })
	first, second = newServer(t), newServer(t)
	// Without Keeper, the macro alone must not bring replicated tables.
	first.Settings = remoteServers([]*server{first}, []*server{second}) + "<macros><replica>one</replica></macros>"
	second.Settings = first.Settings
	first.Start(second)
	return first, second
}

// dsn names the database on any of these servers.
func dsn(database string, servers ...*server) string {
	var addresses []string
	for _, s := range servers {
		addresses = append(addresses, s.Address)
	}
	return "clickhouse://audit@" + strings.Join(addresses, ",") + "/" + database + "?password-env=" + passwordVariable
}

// lockHolder is the port from which the analysis lock is held, or "".
func lockHolder(s *server) string {
	return s.Rows("", "SELECT port FROM system.processes WHERE query_id = 'commitaudit-analysis-audit'")
}
