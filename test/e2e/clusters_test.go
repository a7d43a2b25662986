package e2e

import (
	"github.com/commitaudit/commitaudit/test/kafkatest"
	"github.com/commitaudit/commitaudit/test/must"
)

// underKafkasID has spans name their cluster as stock agents do.
func underKafkasID(s *staging) {
	metadata, err := s.admin.BrokerMetadata(s.t.Context())
	must.Succeed(s.t, err)
	s.spanCluster = metadata.Cluster
}

// The patterns that leave groups and topics out are in site.config.
var clusterIncidents = []incident{{
	name: "namesakes on two clusters",
	play: func(s *staging) {
		underKafkasID(s)
		clientJump(s)
	},
	want: []string{"skipped 5-8 critical confirmed client_jump"},
}, {
	name: "namesakes on two clusters", cluster: fake,
	play: func(s *staging) {
		underKafkasID(s)
		s.produce(10)
		s.join().consume(0, 1).seek(6).consume(6, 9)
	},
	want: []string{"skipped 2-5 critical confirmed client_jump"},
}, {
	name: "a polled group is moved forward", cluster: fake, policy: patient,
	play: func(s *staging) {
		s.history(10)
		s.produce(50)
		s.awaitGroup("empty audited lag 50")
		s.awaitRestart()
		s.moveOffset(50)
	},
	want: []string{"skipped 10-49 critical confirmed operator_reset"},
}, {
	name: "an excluded group jumps", cluster: fake, unwatched: true,
	play: clientJump, unverified: "5-8",
}, {
	name: "an excluded topic is jumped in", unwatched: true,
	play: clientJump, unverified: "5-8",
}, {
	name: "a group that is not included jumps", unwatched: true,
	play: func(s *staging) {
		s.group = kafkatest.Name("other")
		clientJump(s)
	},
	unverified: "5-8",
}}
