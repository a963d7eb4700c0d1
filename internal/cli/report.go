package cli

import (
	"os"

	"rankbind/internal/summary"
)

// summarise is the report command.
func (s *session) summarise() error {
	var job summary.Summary
	if len(s.operands) == 0 {
		s.operands = []string{"-"}
	}
	for _, name := range s.operands {
		file, err := os.Stdin, error(nil)
		if name != "-" {
			file, err = os.Open(name)
		}
		if err == nil {
			err = job.Read(file)
			_ = file.Close() // only read
		}
		if err != nil {
			return err
		}
	}
	return job.Write(&s.out)
}
