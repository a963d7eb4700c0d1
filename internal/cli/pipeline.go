package cli

import (
	"cmp"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/nics"
	"rankbind/bind/program"
	"rankbind/bind/snapshot"
	"rankbind/bind/tell"
	"rankbind/detect"
	"rankbind/detect/node"
	"rankbind/launch"
	"rankbind/launch/mps"
	"rankbind/launch/state"
)

// Every command that plans goes through these steps: identify, load, setUp, and
// then settle for one rank or Plan for all.

// identify gathers the snapshot and finds the job in it.
func (s *session) identify(purpose limits.Purpose) (err error) {
	snap := s.afresh(detect.Gather(s.env), purpose)
	if s.Topology != "" {
		snap.Quota = s.quotaWithTopology(purpose, snap)
	}
	if purpose != limits.Run && s.Topology != "" {
		snap.UnderMPS = s.env[gpus.MPSPipes] != "" // what runs here says nothing of another machine
	} else if s.MPS {
		snap.UnderMPS = mps.Answers(cmp.Or(s.env[gpus.MPSPipes], gpus.MPSDefault))
	}
	if purpose == limits.Survey {
		s.job = job.Outside(snap) // the launch has not started, so no launcher counts
		return nil
	}
	s.job, err = job.Identify(snap, s.Place)
	return err
}

// quotaWithTopology is that of a copied tree, and for a real run this node's too.
func (s *session) quotaWithTopology(purpose limits.Purpose, snap *snapshot.Snapshot) float64 {
	if _, copied := detect.Cgroup(s.Topology); purpose != limits.Run || copied > 0 && (snap.Quota == 0 || copied < snap.Quota) {
		return copied
	}
	return snap.Quota
}

// load reads as much of the node as the purpose uses.
func (s *session) load(purpose limits.Purpose) (*bind.Node, error) {
	live := purpose == limits.Run || purpose == limits.Divide
	needs := node.Needs{Adapters: !live || s.report || s.OwnNICs || nics.Derived(s.env), Paths: s.Pack, HBM: s.Membind == bind.HBM}
	if live {
		needs.Mask = s.job.Cpuset
		return node.Load(s.Topology, needs)
	}
	machine, err := s.loadToShow(needs, s.job.Cpuset)
	if err == nil && purpose == limits.Survey {
		node.FindDriverless(machine, s.Topology)
	}
	return machine, err
}

// loadToShow reads a node on which nothing is to be bound. The cpuset here says nothing of another one.
func (s *session) loadToShow(needs node.Needs, cpuset bind.Set) (*bind.Node, error) {
	if s.Topology == "" {
		needs.Mask = cpuset
	}
	return node.Load(s.Topology, needs)
}

// setUp settles the rank's limits.
func (s *session) setUp(purpose limits.Purpose, machine *bind.Node) (*limits.Setup, error) {
	return limits.New(limits.Facts{Options: &s.Options, Node: machine, Job: s.job, Purpose: purpose,
		Program: s.traits(), Ranks: cmp.Or(s.ranks, max(s.Place.Size, 0))})
}

// traits reads what the command says of itself.
func (s *session) traits() program.Traits {
	return program.Recognise(s.operands, s.job.LocalRanks(), func(word string, search, wanted bool) program.File {
		if search {
			word, _ = launch.Find(word)
		}
		return detect.Script(word, wanted)
	})
}

func (s *session) loadAndSetUp(purpose limits.Purpose) (*limits.Setup, error) {
	machine, err := s.load(purpose)
	if err != nil {
		return nil, err
	}
	return s.setUp(purpose, machine)
}

// settle meets the rank's siblings, and takes its row.
func (s *session) settle(setup *limits.Setup) (*tell.Rank, error) {
	terms := state.Terms{Timeout: s.claimTimeout, Say: func(message string) {
		if !s.quiet && !s.Soft {
			s.say("", message)
		}
	}}
	if s.strict {
		terms.Veto = func(warnings []string) error { return s.warn(false, warnings...) }
	}
	out, err := state.Settle(setup, terms)
	if err == nil {
		err = setup.AddMemory(&out.Row)
	}
	return &tell.Rank{Setup: setup, Outcome: out, Number: s.job.Rank, Of: s.job.Size}, err
}
