//! A looping kernel as a load. The host checks its first round, and every later one must equal that.

use super::adder::Adder;
use super::data::BlockIo;
use super::load::Load;
use super::looped::{Loop, Looped};
use super::sampler::Batch;
use super::trial::Trial;
use crate::device::Driver;
use crate::device::kernel::{GRANULE_BYTES, Variant};
use crate::device::pattern::sum;
use crate::error::{Error, ErrorKind, Result};

/// A launch should take this long: enough to hide the check of a round, and far short of a display
/// driver's timeout.
const LAUNCH_SECONDS: f64 = 0.01;

/// The reason why a kernel cannot be the load.
pub(crate) struct Refusal {
    pub error: Error,
    /// Whether all copies of its answer agree, so that the kernel may be at fault and not the device.
    pub copies_agree: bool,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { error, copies_agree: false }
    }
}

/// The output that every round must leave.
#[derive(Default)]
struct Answer {
    /// One copy of the answer. The output repeats it.
    copy: Vec<u32>,
    checksum: u32,
}

/// The [`Load`] of a [`Loop`].
pub(crate) struct Repeated<'a> {
    driver: &'a dyn Driver,
    io: BlockIo<'a>,
    looped: Looped<'a>,
    variant: usize,
    answer: Answer,
    adder: Option<Adder<'a>>,
    rounds: u64,
}

impl<'a> Repeated<'a> {
    /// Checks every variant against the host, and takes the fastest.
    pub fn new(
        driver: &'a dyn Driver,
        io: BlockIo<'a>,
        subject: &'a dyn Loop,
        variants: &[Variant],
    ) -> Result<Self, Refusal> {
        let mut looped = Looped::new(driver, io, subject, variants)?;
        looped.launch_seconds = LAUNCH_SECONDS;
        let mut load = Self {
            driver,
            io,
            looped,
            variant: 0,
            answer: Answer::default(),
            adder: None,
            rounds: 0,
        };
        let mut fastest_rate = 0.0;
        let mut fastest_variant = 0;
        let mut fastest_answer = Answer::default();
        for variant in 0..variants.len() {
            load.variant = variant;
            let rate = match load.first_round() {
                Ok(rate) => rate,
                Err(error) => {
                    let copies_agree =
                        error.kind() == ErrorKind::WrongAnswer && load.learn_answer().is_ok();
                    return Err(Refusal { error, copies_agree });
                }
            };
            load.learn_answer()?;
            if rate > fastest_rate {
                fastest_rate = rate;
                fastest_variant = variant;
                fastest_answer = std::mem::take(&mut load.answer);
            }
        }
        load.variant = fastest_variant;
        load.answer = fastest_answer;
        load.adder = load.choose_adder()?;
        Ok(load)
    }

    pub fn variant(&self) -> &Variant {
        &self.looped.variants[self.variant].variant
    }

    fn output_bytes(&self) -> u64 {
        4 * self.variant().lanes
    }

    fn launch(&mut self) -> Result<Batch> {
        self.looped.poison(self.variant)?;
        let timing = self.looped.run(self.variant, 1)?;
        Ok(Batch { timing, work: self.looped.work(self.variant) })
    }

    /// Runs the current variant once, checks it on the host, and returns its rate.
    fn first_round(&mut self) -> Result<f64> {
        self.looped.rehearse(self.variant)?;
        let rate = self.launch()?.rate();
        self.looped.check(self.variant)?;
        Ok(rate)
    }

    /// Takes the output as the answer. Fails if its copies differ.
    fn learn_answer(&mut self) -> Result<()> {
        let lanes = self.variant().lanes;
        let mut copy = vec![0; self.variant().words_in_a_copy()];
        self.looped.output.read(0, bytemuck::cast_slice_mut(&mut copy))?;
        let whole_copies = lanes / copy.len() as u64;
        let last_words = &copy[..lanes as usize % copy.len()];
        let checksum = sum(&copy).wrapping_mul(whole_copies as u32).wrapping_add(sum(last_words));
        self.answer = Answer { copy, checksum };
        self.compare_on_host()
    }

    /// Returns an adder if the device can sum the output, and that is cheaper than fetching it.
    fn choose_adder(&self) -> Result<Option<Adder<'a>>> {
        let bytes = self.output_bytes();
        if self.looped.output.host().is_some() || !bytes.is_multiple_of(GRANULE_BYTES) {
            return Ok(None);
        }
        match Adder::new(self.driver, self.io, bytes) {
            Ok(adder) if adder.saves_fetching() => Ok(Some(adder)),
            Ok(_) => Ok(None),
            Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn compare_on_host(&self) -> Result<()> {
        let copy = &self.answer.copy;
        let mut count = 0u64;
        let mut first_wrong = None;
        self.io.visit(&*self.looped.output, self.output_bytes(), |first, words| {
            let wanted = copy.iter().cycle().skip(first as usize % copy.len());
            for (index, (found, wanted)) in (first..).zip(words.iter().zip(wanted)) {
                if found != wanted {
                    count += 1;
                    first_wrong.get_or_insert((index, *found, *wanted));
                }
            }
            Ok(())
        })?;
        let Some((index, found, wanted)) = first_wrong else { return Ok(()) };
        Err(Error::wrong_answer(format!(
            "{count} of {} words differ; word {index} is {found:#010x}, not {wanted:#010x}",
            self.variant().lanes
        )))
    }

    fn check(&mut self) -> Result<()> {
        let Some(adder) = &mut self.adder else { return self.compare_on_host() };
        let Err(error) = adder.check(&*self.looped.output, self.answer.checksum) else {
            return Ok(());
        };
        // The host can name the wrong word, if there is one.
        self.compare_on_host()?;
        Err(error)
    }
}

impl Load for Repeated<'_> {
    fn round(&mut self) -> Result<Batch> {
        self.rounds += 1;
        let batch = self.launch()?;
        self.check().map_err(|error| error.because(format!("in round {}", self.rounds)))?;
        Ok(batch)
    }
}
