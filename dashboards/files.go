package dashboards

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
)

const (
	// User is the read-only account in ClickHouse.
	User = "commitaudit_grafana"
	// PasswordVariable holds its password, in the environment of both Grafana and ClickHouse.
	PasswordVariable = "GRAFANA_CLICKHOUSE_PASSWORD"
)

// Options say how Grafana reaches the store and finds the dashboards.
type Options struct {
	// Host and Port are ClickHouse's native interface.
	Host     string
	Port     uint16
	TLS      bool
	Database string
	// Folder is where Grafana will find the dashboards' JSON files.
	Folder string
}

// Files returns every file by its slash-separated path.
func Files(o Options) (map[string][]byte, error) {
	var provisioned []any
	for _, r := range rules() {
		one, err := r.provisioned()
		if err != nil {
			return nil, fmt.Errorf("alert rule %s: %w", r.title, err)
		}
		provisioned = append(provisioned, one)
	}
	// Grafana reads $NAME in these values from its environment.
	literal := strings.NewReplacer("$", "$$").Replace
	documents := map[string]any{
		"provisioning/datasources/commitaudit.yaml": provisioning("datasources", map[string]any{
			"name": "commitaudit", "uid": datasourceUID, "type": pluginID, "access": "proxy",
			"jsonData": map[string]any{
				"host": literal(o.Host), "port": o.Port, "protocol": "native", "secure": o.TLS,
				"username": User, "defaultDatabase": literal(o.Database),
			},
			"secureJsonData": map[string]any{"password": "$" + PasswordVariable},
		}),
		"provisioning/dashboards/commitaudit.yaml": provisioning("providers", map[string]any{
			"name": "commitaudit", "type": "file", "folder": tag, "options": map[string]any{"path": literal(o.Folder)},
		}),
		"provisioning/alerting/commitaudit.yaml": provisioning("groups", map[string]any{
			"orgId": 1, "name": "commitaudit", "folder": tag, "interval": "30s", "rules": provisioned,
		}),
	}
	for _, b := range boards() {
		built, err := b.build()
		if err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", b.title, err)
		}
		documents["dashboards/"+b.uid+".json"] = built
	}
	files := map[string][]byte{"clickhouse/grafana-user.xml": userXML(o)}
	// JSON is YAML too.
	for name, document := range documents {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(document); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		files[name] = text.Bytes()
	}
	return files, nil
}

func provisioning(list string, item any) map[string]any {
	return map[string]any{"apiVersion": 1, list: []any{item}}
}
