type Integers = __m256i;
type Singles = __m256;
type Doubles = __m256d;
/// All ones in each lane where it holds.
type Mask = __m256i;

/// The size of the narrowest element that can be stored under a mask.
const LEAST_MASKED_BYTES: u32 = 4;

helpers! {
    fn splat32(x: i32) -> Integers { _mm256_set1_epi32(x) }
    fn splat64(x: i64) -> Integers { _mm256_set1_epi64x(x) }

    fn mask_and(x: Mask, y: Mask) -> Mask { _mm256_and_si256(x, y) }
    fn mask_or(x: Mask, y: Mask) -> Mask { _mm256_or_si256(x, y) }
    fn mask_xor(x: Mask, y: Mask) -> Mask { _mm256_xor_si256(x, y) }
    fn mask_not(x: Mask) -> Mask { mask_xor(x, splat(-1i32)) }
    fn widen_mask(half: __m128i) -> Mask { _mm256_cvtepi32_epi64(half) }
    fn narrow_mask(low: Mask, high: Mask) -> Mask { narrow_integers(low, high) }

    fn to_mask(bits: u32) -> Mask {
        let own = _mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128);
        _mm256_cmpeq_epi32(_mm256_and_si256(splat(bits), own), own)
    }

    fn to_bits[const N: usize](masks: [Mask; N]) -> u32 {
        let mut bits = 0;
        for n in 0..N {
            bits |= (_mm256_movemask_ps(transmute(masks[n])) as u32) << (8 * n);
        }
        bits
    }

    fn greater_epi32(x: Integers, y: Integers) -> Mask { _mm256_cmpgt_epi32(x, y) }
    fn greater_epi64(x: Integers, y: Integers) -> Mask { _mm256_cmpgt_epi64(x, y) }

    fn greater_epu32(x: Integers, y: Integers) -> Mask {
        greater_epi32(mask_xor(x, splat(i32::MIN)), mask_xor(y, splat(i32::MIN)))
    }

    fn greater_epu64(x: Integers, y: Integers) -> Mask {
        greater_epi64(mask_xor(x, splat(i64::MIN)), mask_xor(y, splat(i64::MIN)))
    }

    fn select32[V](mask: Mask, yes: V, no: V) -> V {
        transmute_copy(&_mm256_blendv_ps(transmute_copy(&no), transmute_copy(&yes), transmute(mask)))
    }

    fn select64[V](mask: Mask, yes: V, no: V) -> V {
        transmute_copy(&_mm256_blendv_pd(transmute_copy(&no), transmute_copy(&yes), transmute(mask)))
    }

    fn mul_high(x: Integers, y: Integers) -> Integers {
        let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(x), _mm256_srli_epi64::<32>(y));
        _mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<32>(_mm256_mul_epu32(x, y)), odd)
    }

    fn mul_wide(x: Integers, y: Integers) -> Integers {
        let crossed = _mm256_add_epi64(
            _mm256_mul_epu32(_mm256_srli_epi64::<32>(x), y),
            _mm256_mul_epu32(x, _mm256_srli_epi64::<32>(y)),
        );
        _mm256_add_epi64(_mm256_mul_epu32(x, y), _mm256_slli_epi64::<32>(crossed))
    }

    fn permute[V](low: V, high: V, sources: [u32; 8]) -> V {
        let sources: Integers = transmute(sources);
        let low = _mm256_permutevar8x32_epi32(transmute_copy(&low), sources);
        let high = _mm256_permutevar8x32_epi32(transmute_copy(&high), sources);
        transmute_copy(&select32(greater_epi32(sources, splat(7u32)), high, low))
    }

    fn shuffle[V](first: V, second: V, third: V, fourth: V, sources: Integers) -> V {
        let own: [u32; 8] = transmute(_mm256_and_si256(sources, splat(15u32)));
        select32(greater_epi32(sources, splat(15u32)), permute(third, fourth, own), permute(first, second, own))
    }

    fn narrow_integers(low: Integers, high: Integers) -> Integers {
        permute(low, high, [0, 2, 4, 6, 8, 10, 12, 14])
    }

    fn narrow_floats(low: Doubles, high: Doubles) -> Singles {
        _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low))
    }

    fn from_i32(x: Integers) -> Singles { _mm256_cvtepi32_ps(x) }

    /// Both halves convert exactly, so the sum rounds only once.
    fn from_u32(x: Integers) -> Singles {
        let (high, low) = (_mm256_srli_epi32::<16>(x), _mm256_and_si256(x, splat(0xffffu32)));
        _mm256_fmadd_ps(from_i32(high), splat(65536f32), from_i32(low))
    }

    fn at_least(x: Singles, bound: f32) -> Mask { transmute(_mm256_cmp_ps::<_CMP_GE_OQ>(x, splat(bound))) }
    fn is_nan(x: Singles) -> Mask { transmute(_mm256_cmp_ps::<_CMP_UNORD_Q>(x, x)) }

    /// The instruction gives the least integer for NaN and for all that is out of range.
    fn to_i32(x: Singles) -> Integers {
        _mm256_andnot_si256(is_nan(x), mask_xor(_mm256_cvttps_epi32(x), at_least(x, 2147483648.0)))
    }

    fn to_u32(x: Singles) -> Integers {
        let upper = mask_xor(_mm256_cvttps_epi32(_mm256_sub_ps(x, splat(2147483648f32))), splat(i32::MIN));
        let whole = select32(at_least(x, 2147483648.0), upper, _mm256_cvttps_epi32(x));
        mask_or(mask_and(whole, at_least(x, 0.0)), at_least(x, 4294967296.0))
    }

    fn low_halves(x: Integers) -> __m128i {
        let x = _mm256_and_si256(x, splat(0xffffu32));
        _mm_packus_epi32(half(x, 0), half(x, 1))
    }

    fn from_f16(x: Integers) -> Singles { _mm256_cvtph_ps(low_halves(x)) }
    fn to_f16(x: Singles) -> Integers { _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(x)) }

    /// A NaN becomes quiet, here and on the way back.
    fn from_bf16(x: Integers) -> Singles {
        let bits = _mm256_slli_epi32::<16>(x);
        transmute(mask_or(bits, mask_and(is_nan(transmute(bits)), splat(0x40_0000u32))))
    }

    fn to_bf16(x: Singles) -> Integers {
        let bits: Integers = transmute(x);
        let is_odd = _mm256_and_si256(_mm256_srli_epi32::<16>(bits), splat(1u32));
        let raised = _mm256_add_epi32(_mm256_add_epi32(bits, splat(0x7fffu32)), is_odd);
        _mm256_srli_epi32::<16>(select32(is_nan(x), _mm256_or_si256(bits, splat(0x40_0000u32)), raised))
    }

    fn load_u8(address: u64, offset: usize) -> Integers { _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load(address, offset))) }
    fn load_i8(address: u64, offset: usize) -> Integers { _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load(address, offset))) }
    fn load_u16(address: u64, offset: usize) -> Integers { _mm256_cvtepu16_epi32(load(address, offset)) }
    fn load_i16(address: u64, offset: usize) -> Integers { _mm256_cvtepi16_epi32(load(address, offset)) }
    fn gather(start: u64, indices: Integers) -> Integers { _mm256_i32gather_epi32::<4>(start as _, indices) }

    fn store8(address: u64, _: u32, x: Integers) {
        let halves = low_halves(_mm256_and_si256(x, splat(0xffu32)));
        store(address, 0, _mm_cvtsi128_si64(_mm_packus_epi16(halves, halves)))
    }

    fn store16(address: u64, _: u32, x: Integers) { store(address, 0, low_halves(x)) }

    fn store32(address: u64, lanes: u32, x: Integers) {
        if lanes == !0 { store(address, 0, x) } else { _mm256_maskstore_epi32(address as _, to_mask(lanes), x) }
    }

    fn store64(address: u64, lanes: u32, x: Integers) {
        if lanes == !0 { store(address, 0, x) } else { _mm256_maskstore_epi64(address as _, widen_mask(half(to_mask(lanes), 0)), x) }
    }
}
