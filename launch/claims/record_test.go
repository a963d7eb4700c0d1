package claims

import (
	"strings"
	"testing"

	"rankbind/bind"
	"rankbind/detect/proc"
)

var sample = (&Record{Request: "a", List: "b", CoresHeld: true, members: []proc.ID{{PID: 7, Start: 9}},
	Rows: []Row{{bind.Set{0, 1, 32}, 2, []string{"0000:c7:00.0/0"}}, {bind.Set{8}, 1, nil}}}).String()

func TestARecordThatIsCutShortIsDamaged(t *testing.T) {
	for length := range strings.Index(sample, footer) + len(footer) {
		if record, err := parseRecord(sample[:length]); err == nil {
			t.Errorf("%q gave %+v", sample[:length], record)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(sample)
	f.Add(strings.Replace(sample, "0-1", "0-4000000000", 1))
	f.Fuzz(func(t *testing.T, text string) {
		record, err := parseRecord(text)
		if err != nil {
			return
		}
		if again, err := parseRecord(record.String()); err != nil || again.String() != record.String() || text == sample && record.String() != sample {
			t.Errorf("%+v came back as %+v, %v", record, again, err)
		}
	})
}
