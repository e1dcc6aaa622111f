package machine

import "time"

const surveyInterval = 2 * time.Second

// runSurvey is the main sequence's step for whenever it has to know the truth.
func (s *State) runSurvey() { s.run(&s.main, s.surveyAction()) }

func (s *State) surveyAction() Action {
	a := Action{Op: SurveySwap}
	if s.phase == On {
		a.Text = s.survey.Device
	}
	return a
}

func (s *State) surveyIfDue() {
	if s.passed(s.surveyedAt + surveyInterval - Tick/2) {
		s.start(s.surveyAction())
	}
}

func (s *State) noteSurvey(e *Event, began Time) {
	device, asked := s.survey.Device, s.main.op == SurveySwap && s.main.started
	s.survey, s.surveyedAt = e.Survey, began
	if asked {
		s.main.started, s.main.notBefore = false, s.now+retryDelay
	}
	// Until it is known to be off, the swap is taken to be where it was.
	if s.survey.On != Yes && s.phase == On {
		s.survey.Device = device
	}
	switch survey := &s.survey; {
	case e.Err != nil:
		s.survey = Survey{Device: device}
		s.fail(e)
	case s.phase == Checking && !asked:
	case survey.On == Yes && s.phase == On:
		s.noteFit()
		s.shape.Gap = s.shape.Gap || survey.Gap && s.keeper() == nil
		if asked {
			s.swapoffFailed()
		}
	// Swap that this owner has not turned on need not lie on the members that it is watching.
	case survey.On == Yes && s.watch.health != Unwatched && (s.hasPages || s.phase == SwappedOff):
		s.hasPages = true
		s.swappedOn()
	case survey.On == Yes:
		s.adopt()
	case survey.Claimed != No:
		s.awaitUnclaimed(began)
	case s.phase == On:
		s.hasPages = false
		s.enter(SwappedOff, AskStopping)
	case s.phase == Checking:
		s.beginDismantling()
	}
}

// awaitUnclaimed is for a device that is not in /proc/swaps, yet cannot be opened alone. Going on would lose
// the pages of swap that is on after all.
func (s *State) awaitUnclaimed(began Time) {
	if s.phase == On {
		s.surveyedAt = began - surveyInterval + 2*Tick
	}
	if s.main.op != SurveySwap || !s.retry(&s.main, Tick, busyTimeout) {
		s.noteTrouble(SurveySwap, errHeld)
	}
}
