package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/commitaudit/commitaudit/collector"
	"github.com/commitaudit/commitaudit/collector/broker"
	"github.com/commitaudit/commitaudit/internal/config"
	"github.com/commitaudit/commitaudit/schema"
)

// watched lists the clusters that have brokers. --brokers are those of the default cluster.
func (c serveCommand) watched(file *config.File) ([]broker.Config, error) {
	clusters := file.Clusters()
	if !slices.ContainsFunc(clusters, func(cluster config.Cluster) bool { return cluster.Name == schema.DefaultCluster }) {
		clusters = append(slices.Clip(clusters), config.Cluster{Name: schema.DefaultCluster})
	}
	var watched []broker.Config
	for _, cluster := range clusters {
		if cluster.Name == schema.DefaultCluster && len(c.Brokers) > 0 {
			cluster.Brokers = c.Brokers
		}
		if len(cluster.Brokers) == 0 {
			continue
		}
		options, err := cluster.ClientOptions()
		if err != nil {
			return nil, fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
		watched = append(watched, broker.Config{
			Name: cluster.Name, Brokers: cluster.Brokers, Client: options, Watches: cluster.Watches,
			Interval: time.Duration(c.SampleInterval), ReadBudget: cluster.ReadBudget,
		})
	}
	return watched, nil
}

func evidenceNames(file *config.File) *collector.Names {
	names := &collector.Names{GroupOf: file.GroupOf}
	for _, cluster := range file.Clusters() {
		names.Learn(cluster.Name, cluster.ID)
	}
	return names
}
