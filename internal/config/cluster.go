package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gobwas/glob"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v3"

	"github.com/commitaudit/commitaudit/internal/kafkaauth"
	"github.com/commitaudit/commitaudit/internal/secrets"
	"github.com/commitaudit/commitaudit/schema"
)

// Cluster is one Kafka cluster. Given only a name and brokers, it watches everything, in plain text.
type Cluster struct {
	Name string
	// ID is Kafka's cluster id, which spans may carry in place of Name.
	ID string
	// Brokers is empty for a cluster that is only named.
	Brokers []string
	// ReadBudget is the bytes a second that may be read from the logs, or 0 for the default.
	ReadBudget int64

	groups, topics filter
	tls            *secrets.TLS
	sasl           *kafkaauth.SASL
}

// Watches reports whether both names pass the include and exclude patterns.
func (c Cluster) Watches(group, topic string) bool {
	return c.groups.passes(group) && c.topics.passes(topic)
}

// ClientOptions are the options for TLS and SASL, without the brokers. It reads the files and secrets.
func (c Cluster) ClientOptions() ([]kgo.Opt, error) {
	options, err := kafkaauth.Options(c.tls, c.sasl)
	if err != nil {
		return nil, fmt.Errorf("cluster %q: %w", c.Name, err)
	}
	return options, nil
}

type filter struct{ include, exclude []*glob.Pattern }

func (f filter) passes(name string) bool {
	return (len(f.include) == 0 || matchesAny(f.include, name)) && !matchesAny(f.exclude, name)
}

func (f *File) addCluster(node *yaml.Node) error {
	c := Cluster{Name: schema.DefaultCluster}
	var brokers []string
	err := fields{
		"name":           one(&c.Name, text),
		"id":             one(&c.ID, text),
		"brokers":        several(&brokers, text),
		"include-groups": several(&c.groups.include, pattern),
		"exclude-groups": several(&c.groups.exclude, pattern),
		"include-topics": several(&c.topics.include, pattern),
		"exclude-topics": several(&c.topics.exclude, pattern),
		"read-budget":    one(&c.ReadBudget, byteRate),
		"tls":            c.readTLS,
		"sasl":           c.readSASL,
	}.read(node)
	if err != nil {
		return err
	}
	// Kafka's own bootstrap.servers is one string with commas.
	c.Brokers = strings.Fields(strings.ReplaceAll(strings.Join(brokers, " "), ",", " "))
	for _, name := range []string{c.Name, c.ID} {
		if f.cluster(name) != nil {
			return fmt.Errorf("%q is already the name or id of another cluster", name)
		}
	}
	f.clusters = append(f.clusters, c)
	return nil
}

func (c *Cluster) readTLS(node *yaml.Node) error {
	t := &secrets.TLS{}
	if node.Kind == yaml.ScalarNode {
		on, err := boolean(node.Value)
		if err != nil || node.Value == "" {
			return errors.New("want true, false, or keys and values")
		}
		if on {
			c.tls = t
		}
		return nil
	}
	c.tls = t
	err := fields{
		"ca-file":     one(&t.CAFile, text),
		"cert-file":   one(&t.CertFile, text),
		"key-file":    one(&t.KeyFile, text),
		"server-name": one(&t.ServerName, text),
	}.read(node)
	if err != nil {
		return err
	}
	return t.Validate()
}

func (c *Cluster) readSASL(node *yaml.Node) error {
	s := &kafkaauth.SASL{Extensions: map[string]string{}}
	c.sasl = s
	err := fields{
		"mechanism":          one(&s.Mechanism, oneOf(kafkaauth.Mechanisms...)),
		"username":           one(&s.Username, text),
		"password-file":      one(&s.Password.File, text),
		"password-env":       one(&s.Password.Env, text),
		"token-file":         one(&s.TokenFile, text),
		"token-url":          one(&s.TokenURL, text),
		"client-id":          one(&s.ClientID, text),
		"client-secret-file": one(&s.ClientSecret.File, text),
		"client-secret-env":  one(&s.ClientSecret.Env, text),
		"scopes":             several(&s.Scopes, text),
		"profile":            one(&s.Profile, text),
		"extensions": func(node *yaml.Node) error {
			return entries(node, func(key string, value *yaml.Node) error {
				return parser[string](text).then(func(v string) { s.Extensions[key] = v }).read(key, value)
			})
		},
	}.read(node, "mechanism")
	if err != nil {
		return err
	}
	return s.Validate()
}
