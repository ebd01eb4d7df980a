//! An operator's flops and bytes, from the shapes that `record_shapes=True` writes.
//!
//! A multiply-add is two flops, and each operand and result counts as moved once. Whatever is not
//! certain, such as a convolution whose stride the trace lacks, has no value.

use crate::read::chrome::event::Details;

#[derive(Clone, Copy)]
pub(super) enum Operator {
    /// The place of the first factor among the arguments. What comes before it is added.
    Product(usize),
    Convolution,
    ConvolutionBackward,
    /// The places of the query and of `is_causal`. A backward pass has the gradient before the query.
    Attention(usize, usize),
}

#[derive(Debug, PartialEq)]
pub(super) struct Amounts {
    pub(super) flops: i128,
    pub(super) bytes: i128,
    pub(super) element_type: &'static str,
}

struct Inputs {
    dims: Vec<serde_json::Value>,
    types: Vec<String>,
    /// The scalars, as Python writes them.
    values: Vec<String>,
}

/// No tensor has more elements, and under this limit no product here overflows.
const MOST_ELEMENTS: i128 = 1 << 40;

fn size(shape: &[i128]) -> Option<i128> {
    shape.iter().try_fold(1, |size: i128, &along| {
        size.checked_mul(along).filter(|size| (0..MOST_ELEMENTS).contains(size))
    })
}

impl Inputs {
    fn shape(&self, place: usize) -> Option<Vec<i128>> {
        let along = |its: &serde_json::Value| {
            its.as_u64().map(i128::from).filter(|&along| along < MOST_ELEMENTS)
        };
        let shape: Vec<_> =
            self.dims.get(place)?.as_array()?.iter().map(along).collect::<Option<_>>()?;
        size(&shape).map(|_| shape)
    }

    /// 0 for an optional tensor that was not given.
    fn elements(&self, place: usize) -> Option<i128> {
        if self.types.get(place)?.is_empty() { Some(0) } else { size(&self.shape(place)?) }
    }

    fn list(&self, place: usize) -> Option<Vec<i128>> {
        let number = |text: &str| match text.trim() {
            "True" => Some(1),
            "False" => Some(0),
            digits => digits.parse::<u32>().ok().map(i128::from),
        };
        self.values.get(place)?.trim_matches(['[', ']']).split(',').map(number).collect()
    }

    fn flag(&self, place: usize) -> Option<bool> {
        Some(self.list(place)? == [1])
    }

    /// The name of an argument's element type among the peaks, and the bytes of one element.
    fn element(&self, place: usize) -> Option<(&'static str, i128)> {
        Some(match self.types.get(place)?.trim_start_matches("c10::") {
            "double" => ("fp64_matrix", 8),
            "float" => ("fp32", 4),
            "Half" => ("fp16", 2),
            "BFloat16" => ("bf16", 2),
            _ => return None,
        })
    }

    /// Gives a product's flops and elements, as `convolution` and `attention` do for their operators.
    fn product(&self, first: usize) -> Option<[i128; 2]> {
        let (a, b) = (self.shape(first)?, self.shape(first + 1)?);
        let ([rows @ .., k], [.., its_k, n]) = (&a[..], &b[..]) else { return None };
        let (result, added) = (size(rows)? * n, if first > 0 { self.elements(0)? } else { 0 });
        (k == its_k).then_some([
            2 * result * k + result * i128::from(first > 0),
            size(&a)? + size(&b)? + result + added,
        ])
    }

    fn convolution(&self) -> Option<[i128; 2]> {
        let (input, weight, bias) = (self.shape(0)?, self.shape(1)?, self.elements(2)?);
        let ([batch, _, sides @ ..], [outputs, each, window @ ..]) = (&input[..], &weight[..])
        else {
            return None;
        };
        let [stride, padding, dilation, extra, groups] =
            [3, 4, 5, 7, 8].map(|place| self.list(place));
        let along = |list: &Option<Vec<i128>>, axis: usize| {
            list.as_ref()?.get(axis).or(list.as_ref()?.first()).copied()
        };
        let is_transposed = self.flag(6)?;
        let mut result =
            vec![*batch, if is_transposed { each * along(&groups, 0)? } else { *outputs }];
        for (axis, (side, window)) in sides.iter().zip(window).enumerate() {
            let (stride, reach) = (
                along(&stride, axis)?,
                along(&dilation, axis)? * (window - 1) - 2 * along(&padding, axis)?,
            );
            result.push(match is_transposed {
                true => (side - 1) * stride + reach + along(&extra, axis)? + 1,
                false => (side - reach - 1).checked_div(stride)? + 1,
            });
        }
        let (input, result) =
            (size(&input)?, size(&result).filter(|_| sides.len() == window.len())?);
        let flops = 2 * if is_transposed { input } else { result } * size(&weight[1..])?;
        Some([flops + result * i128::from(bias > 0), input + size(&weight)? + bias + result])
    }

    /// The gradients of the input and of the weight each take a forward pass's flops, where they are asked for.
    fn convolution_backward(&self) -> Option<[i128; 2]> {
        let ([result, input, weight], wanted) =
            ([0, 1, 2].map(|place| self.elements(place)), self.list(10)?);
        let (result, input, weight) = (result?, input?, weight?);
        let [for_input, for_weight, for_bias] = wanted[..] else { return None };
        let pass = 2 * if self.flag(7)? { input } else { result } * size(self.shape(2)?.get(1..)?)?;
        let (passes, channels) = (for_input + for_weight, *self.shape(0)?.get(1)?);
        Some([
            passes * pass + for_bias * result,
            result + passes * (input + weight) + for_bias * channels,
        ])
    }

    /// Softmax is left out, and a causal mask halves the rest. The backward pass computes the scores again.
    fn attention(&self, query: usize, causal: usize) -> Option<[i128; 2]> {
        let [q, k, v] = [0, 1, 2].map(|place| self.shape(query + place));
        let (q, k, v) = (q?, k?, v?);
        let ([batch, heads, length, depth], [_, _, keys, _], [_, _, _, width]) =
            (&q[..], &k[..], &v[..])
        else {
            return None;
        };
        let (rows, is_causal) = (batch * heads * length, self.flag(causal)?);
        let (for_each_score, passes) =
            if query == 0 { (depth + width, 1) } else { (3 * depth + 2 * width, 2) };
        let flops = 2 * rows.checked_mul(*keys)?.checked_mul(for_each_score)?
            / if is_causal { 2 } else { 1 };
        let elements = passes * (size(&q)? + size(&k)? + size(&v)? + rows * width);
        (!is_causal || length == keys).then_some([flops, elements])
    }
}

impl Operator {
    pub(super) fn named(name: &str) -> Option<Self> {
        let name = name.strip_prefix("aten::")?;
        Some(match name.strip_prefix("_scaled_dot_product_").unwrap_or(name) {
            "mm" | "bmm" => Self::Product(0),
            "addmm" | "baddbmm" | "_addmm_activation" => Self::Product(1),
            "convolution" | "_convolution" => Self::Convolution,
            "convolution_backward" => Self::ConvolutionBackward,
            "flash_attention" | "flash_attention_for_cpu" => Self::Attention(0, 4),
            "efficient_attention" | "cudnn_attention" => Self::Attention(0, 6),
            "flash_attention_for_cpu_backward" => Self::Attention(1, 7),
            "flash_attention_backward" | "efficient_attention_backward" => Self::Attention(1, 11),
            "cudnn_attention_backward" => Self::Attention(1, 14),
            _ => return None,
        })
    }

    pub(super) fn amounts(self, details: &Details<'_>) -> Option<Amounts> {
        let values = details.get("Concrete Inputs").unwrap_or_default();
        let inputs =
            Inputs { dims: details.get("Input Dims")?, types: details.get("Input type")?, values };
        let ([flops, elements], typed) = match self {
            Self::Product(first) => (inputs.product(first)?, first),
            Self::Convolution => (inputs.convolution()?, 0),
            Self::ConvolutionBackward => (inputs.convolution_backward()?, 0),
            Self::Attention(query, causal) => (inputs.attention(query, causal)?, query),
        };
        let (element_type, bytes) = inputs.element(typed)?;
        Some(Amounts { flops, bytes: elements * bytes, element_type })
    }
}
