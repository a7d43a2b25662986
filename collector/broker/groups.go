package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// group is what the watcher remembers of a consumer group.
type group struct {
	membership
	// occupied is the last pass in which it had, or may have had, members.
	occupied int
	// emptySince is when its last member left, or 0 if unknown.
	emptySince int64
	// blankAt is the last time that any commit of the group would have been seen, or 0.
	blankAt int64
	// consuming holds since when it has had commits on each topic.
	consuming map[string]int64
	roster
}

// group starts to remember a group if need be.
func (w *Watcher) group(name string) *group {
	if w.groups[name] == nil {
		// It did not exist when the groups were last listed.
		g := &group{occupied: -1, emptySince: w.listedAt, blankAt: w.listedAt, consuming: map[string]int64{}}
		w.groups[name] = g
	}
	return w.groups[name]
}

// polled is a coordinator's answer about a group's offsets.
type polled struct {
	topics []kmsg.OffsetFetchResponseGroupTopic
	// whole says that no error could have kept an offset out.
	whole bool
}

// readGroups reads every listed group, and those of the live streams: only its
// coordinator can say that an unlisted group is gone. Members are looked for both
// before and after the commits, so that the author of one is not missed.
func (w *Watcher) readGroups(ctx context.Context) (polls map[string]polled, whole bool) {
	began := w.now().UnixNano()
	listing, whole := w.kafka.listGroups(ctx)
	names, remembered := map[string]bool{}, map[string]bool{}
	for name := range listing {
		names[name] = true
	}
	for key, s := range w.streams {
		remembered[key.Group] = true
		if s.exists {
			names[key.Group] = true
		}
	}
	for name, g := range w.groups {
		if whole && !names[name] {
			g.blankAt = began
			if !remembered[name] {
				delete(w.groups, name)
			}
		}
	}
	polls = w.pollCommits(ctx, names)

	byKind, described := map[string][]string{}, map[string]membership{}
	for name := range polls {
		byKind[listing[name].kind] = append(byKind[listing[name].kind], name)
	}
	w.kafka.describeClassic(ctx, byKind[classicGroup], described)
	w.kafka.describeConsumers(ctx, byKind[consumerGroup], w.described, described)

	for name := range names {
		g := w.group(name)
		brief, isListed := listing[name]
		if m, ok := described[name]; ok {
			g.membership = m
		} else if isListed && (g.state == "" || brief.empty() || g.empty()) {
			g.membership = brief
		} else if !isListed && whole && g.state != "" {
			g.membership = membership{kind: g.kind, state: "Empty", joined: g.joined}
		}
		if isListed && !brief.empty() || g.state != "" && !g.empty() {
			g.occupied, g.emptySince = w.passes, began
		}
	}
	return polls, whole
}

// pollCommits leaves out the groups that it cannot read.
func (w *Watcher) pollCommits(ctx context.Context, names map[string]bool) map[string]polled {
	if len(names) == 0 {
		return nil
	}
	request := kmsg.NewPtrOffsetFetchRequest()
	for name := range names {
		asked := kmsg.NewOffsetFetchRequestGroup()
		asked.Group = name
		request.Groups = append(request.Groups, asked)
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	failed := func(group string, err error) bool {
		return denied(err) && !w.mayWatch(group) || w.kafka.note(ctx, readCommits, group, err)
	}
	polls := map[string]polled{}
	for _, shard := range w.kafka.client.RequestSharded(ctx, request) {
		if shard.Err != nil {
			asked := shard.Req.(*kmsg.OffsetFetchRequest)
			for _, g := range asked.Groups {
				failed(g.Group, shard.Err)
			}
			if len(asked.Groups) == 0 {
				failed(asked.Group, shard.Err)
			}
			continue
		}
		for _, g := range shard.Resp.(*kmsg.OffsetFetchResponse).Groups {
			if g.ErrorCode != kerr.GroupIDNotFound.Code && failed(g.Group, kerr.ErrorForCode(g.ErrorCode)) {
				continue
			}
			poll := polled{g.Topics, true}
			for _, t := range g.Topics {
				for _, p := range t.Partitions {
					if w.cfg.Watches(g.Group, t.Topic) && w.kafka.note(ctx, readCommits, t.Topic, kerr.ErrorForCode(p.ErrorCode)) {
						poll.whole = false
					}
				}
			}
			polls[g.Group] = poll
		}
	}
	return polls
}

// mayWatch keeps an excluded group from being reported as denied, although its topics are unknown.
func (w *Watcher) mayWatch(group string) bool {
	for name := range w.topics {
		if w.cfg.Watches(group, name) {
			return true
		}
	}
	return w.cfg.Watches(group, "")
}
