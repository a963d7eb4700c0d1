package cli

import (
	"bufio"

	"rankbind/bind"
	"rankbind/bind/limits"
	"rankbind/bind/meet"
	"rankbind/bind/tell"
	"rankbind/detect/node"
	"rankbind/internal/render"
	"rankbind/launch/state"
)

// survey prepares a launch that has not started.
func (s *session) survey() (*limits.Setup, error) {
	if err := s.identify(limits.Survey); err != nil {
		return nil, err
	}
	return s.loadAndSetUp(limits.Survey)
}

// others is what the user's other launches on this node hold, and wait for.
type others struct {
	held    []bind.Claim
	waiting []*meet.Ticket
}

func (s *session) others() (others, error) {
	// What is held here says nothing of another machine, but a tree may stand for this one.
	if s.Claim == limits.Off || s.Topology != "" && !node.IsTree(s.Topology) {
		return others{}, nil
	}
	store, err := state.Open(s.job, false)
	if err != nil {
		return others{}, err
	}
	defer store.Close()
	return others{meet.Held(s.job, store), store.Waiting()}, nil
}

func (s *session) plan() error {
	setup, err := s.survey()
	if err != nil {
		return err
	}
	plan, err := setup.Plan(setup.Unmet())
	for rank := 0; err == nil && rank < setup.Size; rank++ {
		err = setup.AddMemory(&plan.Ranks[rank])
	}
	if err != nil {
		return err
	}
	if err := s.warn(false, plan.Warnings...); err != nil {
		return err
	}
	if s.format != "" && s.format != "text" && s.format != "svg" && s.format != "json" {
		return s.export(setup, plan.Plan)
	}
	plan.Notes = setup.Notes(plan)
	busy, _ := s.others()
	if len(busy.held) > 0 {
		plan.Notes = append(plan.Notes, "Claimed: "+bind.DescribeClaims(busy.held, setup.GPUs.List.GPUs)+". The map is the idle node's; a launch now would take what is least claimed.")
	}
	if len(busy.waiting) > 0 {
		plan.Notes = append(plan.Notes, "Waiting, first to last: "+describeQueue(busy.waiting)+".")
	}
	if s.format == "json" {
		return s.planJSON(setup, plan, busy)
	}
	if s.quiet {
		plan.Warnings = nil
	}
	s.draw(render.PlanPicture(setup.Node, plan.Request.CPUs, setup.GPUs.List.GPUs, plan.Plan, busy.held), func() { render.RankTable(&s.out, plan.Plan) })
	return nil
}

// draw writes a picture, in a terminal with a table under it.
func (s *session) draw(picture *render.Picture, table func()) {
	if s.format == "svg" {
		picture.SVG(&s.out)
		return
	}
	picture.Terminal(&s.out, s.colour)
	s.out.WriteByte('\n')
	table()
	picture.Notes(&s.out)
}

// planJSON writes a rank at a time, since the largest plan would not fit in memory as text.
func (s *session) planJSON(setup *limits.Setup, plan *limits.Plan, busy others) error {
	type claim struct {
		Owner string   `json:"owner"`
		CPUs  string   `json:"cpus"`
		GPUs  []string `json:"gpus"`
	}
	type waiter struct {
		Owner string `json:"owner"`
		Cores int    `json:"cores"`
		GPUs  int    `json:"gpus"`
	}
	rest := struct {
		Warnings []string `json:"warnings"`
		Notes    []string `json:"notes"`
		Claims   []claim  `json:"claims"`
		Queue    []waiter `json:"queue"`
	}{render.List(plan.Warnings), render.List(plan.Notes), []claim{}, []waiter{}}
	for _, c := range busy.held {
		rest.Claims = append(rest.Claims, claim{c.Owner, c.CPUs.String(), render.List(c.GPUs)})
	}
	for _, w := range busy.waiting {
		rest.Queue = append(rest.Queue, waiter{w.Owner, w.Cores, w.GPUs})
	}
	w := bufio.NewWriterSize(s.stdout, 64<<10)
	render.PlanJSON(w, len(plan.Ranks), func(number int) render.Rank {
		rank := tell.Rank{Setup: setup, Outcome: plan.Outcome(number), Number: number, Of: setup.Size}
		return render.NewRank(number, rank.Row, rank.Variables())
	}, rest)
	return w.Flush()
}

func (s *session) export(setup *limits.Setup, plan *bind.Plan) error {
	var export render.Export
	switch s.format {
	case "slurm":
		export = render.Slurm(plan)
	case "pals":
		export = render.PALS(plan)
	case "hydra":
		export = render.Hydra(plan)
	default:
		export = render.Rankfile(setup.Node, setup.Cpuset(), plan)
	}
	if export.Err != nil {
		return export.Err
	}
	if err := s.warn(true, append(plan.Warnings, export.Lost...)...); err != nil {
		return err
	}
	s.out.WriteString(export.Text + "\n")
	return nil
}

// describeQueue words what the waiting launches need.
func describeQueue(tickets []*meet.Ticket) string {
	return bind.Few(tickets, func(t *meet.Ticket) string {
		need := bind.Count(t.Cores, "core")
		if t.GPUs > 0 {
			need += " and " + bind.Count(t.GPUs, "GPU")
		}
		return t.Owner + " for " + need
	})
}
