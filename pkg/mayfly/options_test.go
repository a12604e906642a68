package mayfly

import "testing"

func TestAnOptionWinsOverItsVariable(t *testing.T) {
	for name, value := range map[string]string{"NAME": "variable", "CORES": "1", "CONSOLIDATE": "false", "STANDING_ONLY": "false"} {
		t.Setenv("MAYFLY_"+name, value)
	}
	if s, err := loadSettings(nil); err != nil || s.Name != "variable" || s.Cores != 1 || s.Consolidate || s.StandingOnly {
		t.Errorf("from variables: %+v, %v", s, err)
	}
	s, err := loadSettings([]Option{Name("option"), Cores(2), Consolidate(), StandingOnly()})
	if err != nil || s.Name != "option" || s.Cores != 2 || !s.Consolidate || !s.StandingOnly {
		t.Errorf("from options: %+v, %v", s, err)
	}
}
