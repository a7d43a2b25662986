package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// A problem is logged again only if it has been away for forgetAfter.
	forgetAfter = 5 * time.Minute
	maxProblems = 20
)

// step is something that the watcher does, with the operation that an ACL must allow for it.
type step struct{ does, operation string }

var (
	listGroups     = step{"list groups", "Describe"}
	readCommits    = step{"read committed offsets", "Describe"}
	describeGroups = step{"describe groups", "Describe"}
	describeTopics = step{"describe topics", "Describe"}
	readBounds     = step{"read log bounds", "Describe"}
	searchByTime   = step{"search logs by time", "Describe"}
	checkEpochs    = step{"check logs for truncation", "Describe"}
	readSizes      = step{"read log sizes", "Describe"}
	readSettings   = step{"read retention settings", "DescribeConfigs"}
	readLog        = step{"read the log", "Read"}
	followCommits  = step{"see every commit", "Read"}
	storeEvidence  = step{does: "store the broker's evidence"}
)

var resourceTypes = map[*kerr.Error]string{
	kerr.TopicAuthorizationFailed:   "Topic",
	kerr.GroupAuthorizationFailed:   "Group",
	kerr.ClusterAuthorizationFailed: "Cluster",
}

// clusterResource is the name that ACLs give every cluster.
const clusterResource = "kafka-cluster"

func denied(err error) bool {
	code, _ := errors.AsType[*kerr.Error](err)
	return resourceTypes[code] != ""
}

// problems words each missing ACL and each other sort of failure once, however many passes and topics it hits.
type problems struct {
	log   *slog.Logger
	known map[string]*problem
}

type problem struct {
	text string
	seen time.Time
	// current is set if this pass met it.
	current bool
}

// note reports whether there is an error. The resource is the topic or group that was asked about, if any.
func (p *problems) note(ctx context.Context, s step, resource string, err error) bool {
	// A topic that was deleted a moment ago is news, and no failure.
	deleted := errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID)
	if err == nil || deleted || errors.Is(ctx.Err(), context.Canceled) {
		return err != nil
	}
	code, _ := errors.AsType[*kerr.Error](err)
	key, cause := fmt.Sprint(s.does, code), err.Error()
	if kind := resourceTypes[code]; kind != "" {
		if kind == "Cluster" {
			resource = clusterResource
		}
		key = fmt.Sprintf("missing ACL: %s on %s %q", s.operation, kind, resource)
		cause = key
	} else if resource != "" {
		cause = fmt.Sprintf("%q: %s", resource, cause)
	}
	if p.known[key] == nil {
		p.known[key] = &problem{text: "cannot " + s.does + ": " + cause}
		p.log.WarnContext(ctx, p.known[key].text)
	}
	p.known[key].seen, p.known[key].current = time.Now(), true
	return true
}

// endPass lists what this pass could not do.
func (p *problems) endPass() []string {
	var texts []string
	for key, known := range p.known {
		if known.current {
			texts, known.current = append(texts, known.text), false
		} else if time.Since(known.seen) >= forgetAfter {
			delete(p.known, key)
		}
	}
	slices.Sort(texts)
	if more := len(texts) - maxProblems; more > 0 {
		texts = append(texts[:maxProblems], fmt.Sprintf("and %d more, which are in the log", more))
	}
	return texts
}
