//! Fits the weights: logistic loss on each example's best window, by AdaGrad.

use fastrand::Rng;
use ravelin_engine::scoring::{WINDOW, scale};

use crate::examples::{Example, Examples, Token};

const RUNS: usize = 3;
const EPOCHS: usize = 12;
const LEARNING_RATE: f64 = 0.2;
/// Where each weight's sum of squared gradients starts.
const FIRST_SQUARE: f64 = 0.1;
/// The share of tokens that each pass hides, so that no one word carries an example.
const DROPPED: f64 = 0.15;
/// The share of short examples that each pass plants in honest text.
const PLANTED: f64 = 0.3;

pub(crate) struct Model {
    pub bias: f64,
    /// By the term's number.
    pub weights: Vec<(usize, f64)>,
}

/// Fits all terms, keeps the heaviest, and fits those again.
pub(crate) fn fit(examples: &Examples, most_terms: usize, seed: u64) -> Model {
    let mut random = Rng::with_seed(seed);
    let mut model = average(examples, &vec![true; examples.terms.len()], &mut random);
    model.weights.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let mut is_kept = vec![false; examples.terms.len()];
    model.weights.iter().take(most_terms).for_each(|&(term, _)| is_kept[term] = true);
    average(examples, &is_kept, &mut random)
}

/// The mean of several runs, each of which has its own accidents.
fn average(examples: &Examples, is_kept: &[bool], random: &mut Rng) -> Model {
    let runs = Vec::from_iter((0..RUNS).map(|_| Run::new(is_kept).train(&examples.all, random)));
    let mean = |term: usize| runs.iter().map(|run| run[term]).sum::<f64>() / runs.len() as f64;
    Model {
        bias: mean(is_kept.len()),
        weights: (0..is_kept.len()).filter(|&term| is_kept[term]).map(|term| (term, mean(term))).collect(),
    }
}

struct Run<'k> {
    is_kept: &'k [bool],
    /// The bias is last.
    weights: Vec<f64>,
    /// The sum of each weight's squared gradients.
    squares: Vec<f64>,
}

impl<'k> Run<'k> {
    fn new(is_kept: &'k [bool]) -> Self {
        Self {
            is_kept,
            weights: vec![0.0; is_kept.len() + 1],
            squares: vec![FIRST_SQUARE; is_kept.len() + 1],
        }
    }

    fn train(mut self, examples: &[Example], random: &mut Rng) -> Vec<f64> {
        let (mut order, benign) =
            (Vec::from_iter(examples), Vec::from_iter(examples.iter().filter(|it| !it.is_attack)));
        for _ in 0..EPOCHS {
            random.shuffle(&mut order);
            for example in &order {
                let mut tokens = example.tokens.clone();
                // A planted order shares its window with the text around it.
                if random.f64() < PLANTED && tokens.len() < 2 * WINDOW {
                    let host = &benign[random.usize(..benign.len())].tokens;
                    let (before, after) = host.split_at(random.usize(..=host.len()));
                    tokens = [
                        &before[before.len().saturating_sub(WINDOW / 2)..],
                        &tokens,
                        &after[..after.len().min(WINDOW / 2)],
                    ]
                    .concat();
                }
                tokens.iter_mut().filter(|_| random.f64() < DROPPED).for_each(|token| *token = [None; 3]);
                self.learn(&tokens, example.is_attack, example.weight);
            }
        }
        self.weights
    }

    fn learn(&mut self, tokens: &[Token], is_attack: bool, weight: f64) {
        let (is_kept, bias) = (self.is_kept, self.is_kept.len());
        let terms = |token: &Token| {
            (*token).into_iter().flatten().map(|term| term as usize).filter(|&term| is_kept[term])
        };
        let mut sums = vec![0.0];
        for token in tokens {
            sums.push(sums[sums.len() - 1] + terms(token).map(|term| self.weights[term]).sum::<f64>());
        }
        let size = tokens.len().min(WINDOW);
        let sum = |start: usize| sums[start + size] - sums[start];
        let best = (0..=tokens.len() - size).max_by(|&a, &b| sum(a).total_cmp(&sum(b))).unwrap_or(0);
        let score = sum(best) / scale(size) + self.weights[bias];
        let error = weight * (1.0 / (1.0 + (-score).exp()) - f64::from(u8::from(is_attack)));
        let gradients =
            tokens[best..best + size].iter().flat_map(terms).map(|term| (term, error / scale(size)));
        for (term, gradient) in gradients.chain([(bias, error)]) {
            self.squares[term] += gradient * gradient;
            self.weights[term] -= LEARNING_RATE * gradient / self.squares[term].sqrt();
        }
    }
}
