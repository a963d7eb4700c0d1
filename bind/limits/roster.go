package limits

import (
	"cmp"
	"slices"

	"rankbind/bind"
	"rankbind/bind/gpus"
)

// A Peer is what is known of one of the launch's ranks.
type Peer struct {
	Post  *Post      // its latest; nil if it has made none
	Stale bool       // that was for an earlier command, and it has not come to this meeting
	Busy  bind.Claim // what no other rank should get
}

// A roster is a post for every rank. Nothing in it depends on which rank plans.
type roster struct {
	*Setup
	posts   []*Post // by rank
	present []*Post // the different ones among those that came, lowest rank first
	lead    *Post   // the first of those
	standIn *Post   // for the absent ranks whose limits cannot be known, if there are any
	absent  bind.Set
}

// roster plans an absent rank as asking for the same as the lead. Where ranks
// have limits of their own, it keeps those that it last had. If it had none, it
// may use anything and takes one GPU, so that its share stays free whatever they turn out to be.
func (s *Setup) roster(peers []Peer) *roster {
	r := &roster{Setup: s, posts: make([]*Post, s.Size)}
	for rank, peer := range peers {
		if peer.Post == nil || peer.Stale {
			r.absent = append(r.absent, rank)
		} else if r.posts[rank] = peer.Post; !slices.Contains(r.present, peer.Post) {
			r.present = append(r.present, peer.Post)
		}
	}
	r.lead = r.present[0]
	leadRank, ownLimits := slices.Index(r.posts, r.lead), slices.ContainsFunc(r.present, (*Post).hasOwnLimits)
	for _, rank := range r.absent {
		switch before := peers[rank].Post; {
		case before != nil && (ownLimits || before.hasOwnLimits()):
			again := *before
			again.Wishes = r.lead.Wishes
			r.posts[rank] = &again
		case !ownLimits, len(r.absent) == s.Size-1 && r.mayShareMask(leadRank, rank):
			r.posts[rank] = r.lead
		default:
			if r.standIn == nil {
				r.standIn = r.newStandIn()
			}
			r.posts[rank] = r.standIn
		}
	}
	return r
}

func (p *Post) hasOwnLimits() bool { return len(p.Own) > 0 || p.OwnList }

func (r *roster) newStandIn() *Post {
	free := *r.lead
	if free.Own = nil; slices.ContainsFunc(r.present, func(p *Post) bool { return p.OwnList }) {
		free.GPUs, free.Granted, free.GPUMap = gpus.OfVendor(r.Node, r.Job.Env), nil, nil
		slices.SortFunc(free.GPUs, func(a, b bind.GPU) int { return cmp.Compare(a.Key(), b.Key()) })
		free.GPUsPerRank = min(1, len(free.GPUs))
	}
	return &free
}

// mayShareMask is for a placed rank that has met no sibling, perhaps because each
// has a state directory of its own. Launchers give a socket to a run of ranks, or
// go round the sockets; ranks that allow for that take different parts of theirs.
func (r *roster) mayShareMask(leadRank, rank int) bool {
	own, pool := r.Node.CoresOf(r.lead.Own), r.Node.CoresOf(r.lead.Pool)
	if len(own) < 2 || r.lead.OwnList {
		return false
	}
	masks := len(pool) / len(own)
	if run := (r.Size + masks - 1) / masks; slices.Index(pool, own[0])/len(own) == leadRank/run {
		return rank/run == leadRank/run
	}
	return rank%masks == leadRank%masks
}

// whole returns the options that are the whole launch's: of each, the lowest rank's that gave it.
func (r *roster) whole() (w Whole) {
	for _, post := range r.present {
		w = Whole{cmp.Or(w.Order, post.Order), w.Pack || post.Pack, w.OneNUMA || post.OneNUMA, cmp.Or(w.Threads, post.Threads), cmp.Or(w.Claim, post.Claim)}
	}
	return w
}
