package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/commitaudit/commitaudit/dashboards"
)

type dashboardsCommand struct {
	Out                string `required:"" placeholder:"DIR" help:"Folder to write to. Files of the same names are replaced."`
	DatasourceHost     string `default:"clickhouse" help:"ClickHouse's host, as Grafana reaches it."`
	DatasourcePort     uint16 `default:"9000" help:"The port of its native protocol."`
	DatasourceTLS      bool   `name:"datasource-tls" help:"Connect with TLS."`
	DatasourceDatabase string `default:"commitaudit" help:"The store's database."`
	GrafanaFolder      string `default:"/etc/grafana/dashboards/commitaudit" help:"Where Grafana will find the files of DIR/dashboards."`
}

func (dashboardsCommand) Help() string {
	return `Grafana needs a ClickHouse server of your own, and ` + dashboards.PasswordVariable + ` in its environment.

Example:

  commitaudit dashboards --out grafana --datasource-host ch.internal --datasource-database audit`
}

func (c dashboardsCommand) Run() error {
	files, err := dashboards.Files(dashboards.Options{
		Host: c.DatasourceHost, Port: c.DatasourcePort, TLS: c.DatasourceTLS, Database: c.DatasourceDatabase, Folder: c.GrafanaFolder,
	})
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		path := filepath.Join(c.Out, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, files[name], 0o644); err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}
