package broker

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/schema"
)

// The group types that ListGroups reports. Brokers before 3.8 report none, and have only classic groups.
const (
	classicGroup  = "classic"
	consumerGroup = "consumer"
	shareGroup    = "share"
)

// membership is what a coordinator says of a group's members.
type membership struct {
	kind, state string
	// joined is false for a classic group that only stores offsets.
	joined bool
	// detailed says that the members' ids, subscriptions and assignments are known.
	detailed bool
	ids      []string
	topics   map[string]bool
	owners   map[partition]*schema.Member
}

func (m *membership) empty() bool  { return m.state == "Empty" }
func (m *membership) stable() bool { return m.state == "Stable" }

// towards is how the membership bears on a topic.
func (m *membership) towards(topic string) schema.Members {
	switch {
	case m.state == "":
		return ""
	case m.empty() && m.joined:
		return schema.NoMembers
	case m.empty():
		return schema.Manual
	case m.stable() && m.detailed && !m.topics[topic]:
		return schema.Retired
	}
	return schema.Subscribed
}

func (m *membership) subscribe(topics ...string) {
	for _, name := range topics {
		m.topics[name] = true
	}
}

func (m *membership) assign(member *schema.Member, topic string, partitions []int32) {
	for _, index := range partitions {
		m.owners[partition{topic, index}] = member
	}
}

func detailedMembership(kind, state string, joined bool) membership {
	return membership{kind: kind, state: state, joined: joined, detailed: true, topics: map[string]bool{}, owners: map[partition]*schema.Member{}}
}

func memberOf(clientID, host string) *schema.Member {
	// Kafka prints a Java address, which starts with a slash.
	return &schema.Member{ClientID: clientID, Host: strings.TrimPrefix(host, "/")}
}

// listGroups also reports whether every broker answered.
func (c *cluster) listGroups(ctx context.Context) (map[string]membership, bool) {
	groups := map[string]membership{}
	answers, whole := ask[*kmsg.ListGroupsResponse](ctx, c, listGroups, kmsg.NewPtrListGroupsRequest())
	for _, answer := range answers {
		whole = !c.note(ctx, listGroups, "", kerr.ErrorForCode(answer.ErrorCode)) && whole
		for _, g := range answer.Groups {
			// Share groups acknowledge records one by one, and commit no offsets.
			if kind := cmp.Or(strings.ToLower(g.GroupType), classicGroup); kind != shareGroup {
				groups[g.Group] = membership{kind: kind, state: g.GroupState, joined: kind != classicGroup || g.ProtocolType != ""}
			}
		}
	}
	return groups, whole
}

// describeClassic adds to described the groups that it can.
func (c *cluster) describeClassic(ctx context.Context, names []string, described map[string]membership) {
	if len(names) == 0 {
		return
	}
	request := kmsg.NewPtrDescribeGroupsRequest()
	request.Groups = names
	answers, _ := ask[*kmsg.DescribeGroupsResponse](ctx, c, describeGroups, request)
	for _, answer := range answers {
		for _, g := range answer.Groups {
			if c.undescribed(ctx, g.Group, g.ErrorCode) || g.State == "Dead" {
				continue
			}
			m := detailedMembership(classicGroup, g.State, g.ProtocolType != "")
			for _, member := range g.Members {
				m.ids = append(m.ids, member.MemberID)
				var subscription kmsg.ConsumerMemberMetadata
				if g.ProtocolType != "consumer" || subscription.ReadFrom(member.ProtocolMetadata) != nil {
					m.detailed = false
					continue
				}
				m.subscribe(subscription.Topics...)
				var assignment kmsg.ConsumerMemberAssignment
				if assignment.ReadFrom(member.MemberAssignment) == nil {
					owner := memberOf(member.ClientID, member.ClientHost)
					for _, t := range assignment.Topics {
						m.assign(owner, t.Topic, t.Partitions)
					}
				}
			}
			described[g.Group] = m
		}
	}
}

// describeConsumers is describeClassic for the groups of KIP-848.
func (c *cluster) describeConsumers(ctx context.Context, names []string, topics map[string]description, described map[string]membership) {
	if len(names) == 0 {
		return
	}
	// Some brokers give only the id of an assigned topic.
	topicNames := map[[16]byte]string{}
	for name, t := range topics {
		topicNames[t.id] = name
	}
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = names
	answers, _ := ask[*kmsg.ConsumerGroupDescribeResponse](ctx, c, describeGroups, request)
	for _, answer := range answers {
		for _, g := range answer.Groups {
			if c.undescribed(ctx, g.Group, g.ErrorCode) || g.State == "Dead" {
				continue
			}
			m := detailedMembership(consumerGroup, g.State, true)
			for _, member := range g.Members {
				m.ids = append(m.ids, member.MemberID)
				m.subscribe(member.SubscribedTopics...)
				owner := memberOf(member.ClientID, member.ClientHost)
				for _, t := range member.Assignment.TopicPartitions {
					// A subscription by pattern shows only in the assignment.
					name := cmp.Or(t.Topic, topicNames[t.TopicID])
					m.subscribe(name)
					m.assign(owner, name, t.Partitions)
				}
			}
			described[g.Group] = m
		}
	}
}

func (c *cluster) undescribed(ctx context.Context, group string, code int16) bool {
	switch code {
	case kerr.GroupIDNotFound.Code:
		// It was deleted, or changed its type, since it was listed.
		return true
	case kerr.TopicAuthorizationFailed.Code:
		// Kafka does not say which topic.
		return c.note(ctx, describeGroups, group, errors.New("missing ACL: Describe on each Topic that the group reads"))
	}
	return c.note(ctx, describeGroups, group, kerr.ErrorForCode(code))
}
