// Package config reads the sections of the YAML file that are too structured for
// flags: the clusters to watch, the policies of groups and topics, and who is told what.
package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/commitaudit/commitaudit/schema"
)

// Sections are the top-level keys that Load reads. It ignores the others.
var Sections = []string{"clusters", "groups", "topics", "services", "receivers", "alerts", "reports"}

// File holds the sections. The zero File declares nothing. It is safe from any goroutine.
type File struct {
	clusters  []Cluster
	groups    []groupRule
	topics    []topicRule
	services  []serviceRule
	receivers []Receiver
}

// Load reads no other file and no secret. Errors read "path:line: key: cause".
func Load(path string) (*File, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var sections map[string]yaml.Node
	if err := yaml.Unmarshal(content, &sections); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	maps.DeleteFunc(sections, func(_ string, section yaml.Node) bool { return section.Tag == nullTag })
	f := &File{}
	// Clusters and receivers come before the sections that name them.
	for i, add := range []reader{f.addCluster, f.addGroup, f.addTopic, f.addService, f.addReceiver, f.addRoute, f.addReport} {
		if section, given := sections[Sections[i]]; given {
			if err := each(add).read(Sections[i], &section); err != nil {
				return nil, fmt.Errorf("%s:%w", path, err)
			}
		}
	}
	return f, nil
}

// Clusters lists the clusters in the file's order.
func (f *File) Clusters() []Cluster { return slices.Clone(f.clusters) }

// ClusterName turns the configured id of a cluster into its name, and leaves anything else as it is.
func (f *File) ClusterName(nameOrID string) string {
	nameOrID = cmp.Or(nameOrID, schema.DefaultCluster)
	if c := f.cluster(nameOrID); c != nil {
		return c.Name
	}
	return nameOrID
}

func (f *File) cluster(nameOrID string) *Cluster {
	if nameOrID == "" {
		return nil
	}
	for i := range f.clusters {
		if c := &f.clusters[i]; c.Name == nameOrID || c.ID == nameOrID {
			return c
		}
	}
	return nil
}
