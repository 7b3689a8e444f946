//! `ravelin._native`: a guard that takes and gives JSON. The package around it gives the types.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use ravelin_engine::Lines;
use ravelin_runtime::{
    Error, Event, Guard, GuardOptions, Intent, Line, Mask, ReplyStream, Settings, Spend, State, Usage,
    Verdict,
};

create_exception!(
    ravelin,
    RavelinError,
    PyException,
    "The policy, the settings or the state cannot be used."
);

/// Every method lets other Python threads run while it works.
#[pyclass(frozen)]
struct Native(Arc<Guard>);

#[pymethods]
impl Native {
    /// For live events, which count against the shared limits and are logged.
    #[staticmethod]
    fn stateful(
        py: Python,
        policy: Option<PathBuf>,
        state: Option<PathBuf>,
        profile: Option<String>,
        config: Option<PathBuf>,
    ) -> PyResult<Self> {
        let open = || {
            let state = Some(state.map_or_else(State::configured, State::at)?);
            let settings = Some(Settings::read(config.as_deref())?);
            Guard::new(policy, GuardOptions { profile, state, settings, ..<_>::default() })
        };
        py.detach(open).map(Arc::new).map(Self).map_err(failure)
    }

    /// For the filters, which leave no trace.
    #[staticmethod]
    fn passing(
        py: Python,
        config: Option<PathBuf>,
        mode: Option<&str>,
        max_tokens: Option<usize>,
    ) -> PyResult<Self> {
        let mode =
            mode.map(str::parse).transpose().map_err(|error| PyValueError::new_err(format!("{error}")))?;
        let open = || {
            let settings = Some(Settings::read(config.as_deref())?);
            Guard::new(None, GuardOptions { mode, truncate: true, max_tokens, settings, ..<_>::default() })
        };
        py.detach(open).map(Arc::new).map(Self).map_err(failure)
    }

    fn check(&self, py: Python, event: &str) -> PyResult<String> {
        self.answer(py, event, |event| Ok(self.0.judge(event)))
    }

    fn stream(&self, py: Python, reply: &str) -> PyResult<NativeStream> {
        let reply = serde_json::from_str(reply).map_err(|error| self.invalid(&error.to_string()))?;
        Ok(NativeStream(Some(py.detach(|| ReplyStream::new(self.0.clone(), reply)))))
    }

    fn spend(&self, py: Python, call: &str, has_happened: bool) -> PyResult<String> {
        let intent = if has_happened { Intent::Record } else { Intent::Check };
        self.answer(py, call, |call| Spend::new(&self.0).judge(call, intent))
    }

    fn reserve(&self, py: Python, call: &str) -> PyResult<String> {
        self.answer(py, call, |call| {
            let (mut verdict, id) = Spend::new(&self.0).reserve(call)?;
            verdict.id = id.map(Into::into);
            Ok(verdict)
        })
    }

    fn settle(
        &self,
        py: Python,
        id: &str,
        input_tokens: u64,
        output_tokens: Option<u64>,
        cached_tokens: Option<u64>,
    ) -> PyResult<f64> {
        let usage = Usage { input_tokens, output_tokens, cached_tokens };
        py.detach(|| Spend::new(&self.0).settle(id, usage)).map(ravelin_runtime::in_dollars).map_err(failure)
    }

    fn stats(&self, py: Python, profile: Option<&str>) -> PyResult<String> {
        py.detach(|| Spend::new(&self.0).stats(profile))
            .map(|stats| stats.to_json().to_string())
            .map_err(failure)
    }

    fn reset(&self, py: Python) -> PyResult<()> {
        py.detach(|| self.0.state().store().reset()).map_err(|error| failure(error.into()))
    }
}

impl Native {
    /// Reads the event as `ravelin eval` does, within the same limits.
    fn answer(
        &self,
        py: Python,
        event: &str,
        judge: impl Fn(&Event) -> Result<Verdict, Error> + Sync,
    ) -> PyResult<String> {
        py.detach(|| {
            let verdict = match Line::parse(event.as_bytes()) {
                Line::Event(event) => judge(&event).map_err(failure)?,
                Line::Refused { id, refusal } => self.0.policy().refuse(id, refusal),
                Line::Invalid { problem, .. } => return Err(self.invalid(&problem)),
            };
            to_json(&verdict)
        })
    }

    fn invalid(&self, problem: &str) -> PyErr {
        PyValueError::new_err(self.0.mask().apply(problem))
    }
}

/// A reply under way, or `None` once it has ended.
#[pyclass]
struct NativeStream(Option<ReplyStream>);

#[pymethods]
impl NativeStream {
    /// Returns what may go out now, or `None` if it can take no more.
    fn push(&mut self, py: Python, piece: &str) -> Option<String> {
        let stream = self.0.as_mut().filter(|stream| !stream.is_full())?;
        Some(py.detach(|| stream.push(piece)))
    }

    /// Returns the rest of the text, and the verdict.
    fn finish(&mut self, py: Python) -> PyResult<(String, String)> {
        let stream = self.0.take().ok_or_else(|| PyValueError::new_err("the stream has ended"))?;
        let (rest, verdict) = py.detach(|| stream.finish());
        Ok((rest, to_json(&verdict)?))
    }
}

fn to_json(verdict: &Verdict) -> PyResult<String> {
    serde_json::to_string(verdict).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn failure(error: Error) -> PyErr {
    let mut message = error.with_causes();
    if let Error::Invalid(compilation) = &error {
        for fault in compilation.diagnostics.iter().filter(|diagnostic| diagnostic.code.is_error()) {
            let Some(source) = compilation.sources.get(fault.span.file) else { continue };
            let line = Lines::new(&source.text).number(fault.span.range().start);
            message += &format!("\n{}:{line}: {}", source.name, fault.message);
        }
    }
    RavelinError::new_err(Mask::default().apply(&message))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("RavelinError", module.py().get_type::<RavelinError>())?;
    module.add_class::<NativeStream>()?;
    module.add_class::<Native>()
}
