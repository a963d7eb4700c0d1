package cli

import (
	"cmp"

	"rankbind/bind"
	"rankbind/detect/job"
	"rankbind/detect/node"
	"rankbind/detect/proc"
	"rankbind/internal/render"
	"rankbind/internal/resolve"
	"rankbind/launch/claims"
)

// survey prepares a launch that has not started, so no launcher counts.
func (s *session) survey() (*resolve.Setup, error) {
	machine, err := node.Load(s.Topology)
	if err != nil {
		return nil, err
	}
	node.FindDriverless(machine, s.Topology)
	outside := &job.Job{Launcher: job.None, Size: 1, Self: proc.Self(), Env: s.env}
	return resolve.New(&s.Options, machine, outside, resolve.Survey, cmp.Or(s.ranks, max(s.Place.Size, 0)))
}

// held returns what the user's other launches hold on this node.
func (s *session) held(j *job.Job) ([]bind.Claim, error) {
	if s.Topology != "" || s.Claim == resolve.Off {
		return nil, nil
	}
	store, err := claims.Open(s.env, false)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	return store.Held(j), nil
}

func (s *session) plan() error {
	setup, err := s.survey()
	if err != nil {
		return err
	}
	plan, err := setup.Plan()
	if err != nil {
		return err
	}
	if err := s.warn(false, plan.Warnings...); err != nil {
		return err
	}
	held, _ := s.held(setup.Job)
	if len(held) > 0 {
		plan.Notes = append(plan.Notes, "Claimed: "+setup.DescribeClaims(held)+". The map is the idle node's; a launch now would take what is least claimed.")
	}
	switch s.format {
	case "json":
		s.planJSON(setup, plan, held)
		return nil
	case "", "text", "svg":
		if s.quiet {
			plan.Warnings = nil
		}
		s.draw(render.PlanPicture(setup.Node, setup.Request.CPUs, setup.List.GPUs, plan, held), func() { render.RankTable(&s.out, plan) })
		return nil
	}
	return s.export(setup, plan)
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

func (s *session) planJSON(setup *resolve.Setup, plan *bind.Plan, held []bind.Claim) {
	type claim struct {
		Owner string   `json:"owner"`
		CPUs  string   `json:"cpus"`
		GPUs  []string `json:"gpus"`
	}
	doc := struct {
		Format   int           `json:"format"`
		Ranks    []render.Rank `json:"ranks"`
		Warnings []string      `json:"warnings"`
		Notes    []string      `json:"notes"`
		Claims   []claim       `json:"claims"`
	}{Format: 1, Warnings: render.List(plan.Warnings), Notes: render.List(plan.Notes), Claims: []claim{}}
	for rank, row := range plan.Ranks {
		doc.Ranks = append(doc.Ranks, render.NewRank(rank, row, setup.For(row, plan.Crowded)))
	}
	for _, c := range held {
		doc.Claims = append(doc.Claims, claim{c.Owner, c.CPUs.String(), render.List(c.GPUs)})
	}
	render.JSON(&s.out, doc)
}

func (s *session) export(setup *resolve.Setup, plan *bind.Plan) (err error) {
	var export render.Export
	switch s.format {
	case "slurm":
		export = render.Slurm(plan)
	case "pals":
		export = render.PALS(plan)
	case "hydra":
		export = render.Hydra(plan)
	default:
		cpuset := setup.Node.CPUs()
		if s.Topology == "" {
			if cpuset, err = proc.Cpuset(); err != nil {
				return err
			}
		}
		export = render.Rankfile(setup.Node, cpuset, plan)
	}
	if err := s.warn(true, append(plan.Warnings, export.Lost...)...); err != nil {
		return err
	}
	s.out.WriteString(export.Text + "\n")
	return nil
}
