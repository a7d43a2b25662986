package config

import "go.yaml.in/yaml/v3"

// serviceRule names the group of services whose spans name none.
type serviceRule struct {
	selector
	group string
}

// GroupOf returns the group that the last matching rule gives a service, or else the service's own name.
func (f *File) GroupOf(cluster, service string) string {
	group := service
	for i := range f.services {
		if rule := &f.services[i]; rule.picks(f.ClusterName(cluster), service) {
			group = rule.group
		}
	}
	return group
}

func (f *File) addService(node *yaml.Node) error {
	var r serviceRule
	err := f.readRule(node, &r.selector, fields{"group": one(&r.group, text)}, "group")
	f.services = append(f.services, r)
	return err
}
