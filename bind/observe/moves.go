package observe

import (
	"slices"

	"rankbind/bind"
	"rankbind/bind/gpus"
	"rankbind/bind/job"
	"rankbind/bind/limits"
	"rankbind/bind/snapshot"
)

// A Move is where a running family should be.
type Move struct {
	*Family
	From   bind.Set // the chief's CPUs, if it may get more
	To     bind.Rank
	Memory bool // its pages go too
}

// Moves plans the launches that have findings which a move can cure, each rank with the GPUs
// that it has and inside the CPUs that a run would have let it use, less some. They keep off
// the cores of the others where they can. A rank whose GPU is in doubt stays where it is.
func (o *Observation) Moves(exclude bind.Set) ([]Move, error) {
	var movers, stayers []*Rank
	var reaches []bind.Set
	for _, l := range o.Launches {
		for i, reach := range o.reaches(l) {
			if r := l.Ranks[i]; l.onBadCores() && !r.doubt && !r.Chief.Foreign && len(reach.Minus(exclude)) > 0 {
				movers, reaches = append(movers, r), append(reaches, reach.Minus(exclude))
			} else {
				stayers = append(stayers, r)
			}
		}
	}
	var moves []Move
	for _, r := range stayers {
		if !r.Chief.Foreign && !r.doubt && o.farMemory(r) != "" {
			moves = append(moves, Move{r.Family, nil, r.Row, true})
		}
	}
	if len(movers) == 0 {
		return moves, nil
	}
	req, taken := bind.Keeping(rowsOf(movers), nil), o.node.WholeCores(bind.ClaimOf(rowsOf(stayers)...).CPUs)
	for i, r := range movers {
		if free := reaches[i].Minus(taken); len(free) > 0 {
			reaches[i] = free
		}
		req.Ranks[i].CPUs, req.Ranks[i].MinThreads = reaches[i], r.Row.Threads
		if r.Job.Training() {
			req.Ranks[i].Cores = bind.SocketCores
		}
	}
	req.CPUs = bind.UnionOf(reaches...)
	plan, err := bind.Map(o.node, req)
	if err != nil {
		return nil, err
	}
	for i, r := range movers {
		strayed := len(o.farPages(r, plan.Ranks[i].NUMA)) > 0
		moves = append(moves, Move{r.Family, r.Row.CPUs, plan.Ranks[i], strayed && (!r.Chief.Policy || o.farMemory(r) != "")})
	}
	return moves, nil
}

// reaches returns the CPUs that each rank of a launch may be given. The options of a rankbind that has run are gone, but it recorded its pool.
func (o *Observation) reaches(l *Launch) []bind.Set {
	reaches := limits.Reaches(o.node, bind.Mapped(l.Ranks, func(r *Rank) *job.Job { return r.Job }), l.room.gpus)
	for i, r := range l.Ranks {
		if r.Worker && len(r.given()) > 0 {
			reaches[i] = r.given()
		} else if pool := r.Job.Outer().Pool; r.bound() && len(pool) > 0 {
			reaches[i] = pool
		}
		reaches[i] = reaches[i].Intersect(r.Job.Cpuset).Intersect(o.node.CPUs())
	}
	return reaches
}

// Slices are a program's CPUs, divided among its GPUs as among ranks.
type Slices struct {
	node *bind.Node
	env  snapshot.Env
	rows []bind.Rank
}

// NewSlices divides the CPUs of a bound program with this environment. cores is as in bind.Share.
func NewSlices(node *bind.Node, env snapshot.Env, cpus bind.Set, cores int) (*Slices, error) {
	keys := job.BoundIn(env).GPUs
	own := bind.Filter(gpus.Visible(node, env).GPUs, func(gpu bind.GPU) bool { return slices.Contains(keys, gpu.Key()) })
	req := bind.Keeping(bind.Mapped(own, func(gpu bind.GPU) bind.Rank { return bind.Rank{GPUs: []bind.GPU{gpu}} }), cpus)
	for _, rank := range req.Ranks {
		rank.Cores = cores
	}
	plan, err := bind.Map(node, req)
	if err != nil {
		return nil, err
	}
	return &Slices{node, env, plan.Ranks}, nil
}

// Moves sends each worker among some processes to the slices of its GPUs, but for those that a later rankbind has bound.
func (s *Slices) Moves(processes []process) (moves []Move) {
	for _, worker := range workersIn(processes) {
		env, used := worker.Chief.Self.Env, snapshot.Used(worker.Chief.Uses)
		if env.Has(job.BoundVariable) && env[job.BoundVariable] != s.env[job.BoundVariable] {
			continue
		}
		own := bind.Keys(inUse(s.node, env, gpus.Visible(s.node, env).GPUs, used))
		rows := bind.Filter(s.rows, func(row bind.Rank) bool { return slices.Contains(own, row.GPUs[0].Key()) })
		if len(rows) > 0 {
			moves = append(moves, Move{worker, nil, s.node.Row(bind.ClaimOf(rows...).CPUs, nil), true})
		}
	}
	return moves
}
