type Integers = __m512i;
type Singles = __m512;
type Doubles = __m512d;
type Mask = u16;

/// The size of the narrowest element that can be stored under a mask.
const LEAST_MASKED_BYTES: u32 = 1;

helpers! {
    fn splat32(x: i32) -> Integers { _mm512_set1_epi32(x) }
    fn splat64(x: i64) -> Integers { _mm512_set1_epi64(x) }

    fn mask_and(x: Mask, y: Mask) -> Mask { x & y }
    fn mask_or(x: Mask, y: Mask) -> Mask { x | y }
    fn mask_xor(x: Mask, y: Mask) -> Mask { x ^ y }
    fn mask_not(x: Mask) -> Mask { !x }
    fn widen_mask(half: u8) -> u8 { half }
    fn narrow_mask(low: u8, high: u8) -> Mask { _mm512_kunpackb(high as u16, low as u16) }
    fn to_mask(bits: u32) -> Mask { bits as u16 }

    fn to_bits[const N: usize](masks: [Mask; N]) -> u32 {
        if N == 1 { masks[0] as u32 } else { _mm512_kunpackw(masks[N - 1] as u32, masks[0] as u32) }
    }

    fn mul_high(x: Integers, y: Integers) -> Integers {
        let odd = _mm512_mul_epu32(_mm512_srli_epi64::<32>(x), _mm512_srli_epi64::<32>(y));
        _mm512_mask_shuffle_epi32::<0b11_11_01_01>(odd, 0x5555, _mm512_mul_epu32(x, y))
    }

    fn shuffle[V](low: V, high: V, sources: Integers) -> V {
        transmute_copy(&_mm512_permutex2var_epi32(transmute_copy(&low), sources, transmute_copy(&high)))
    }

    fn permute[V](low: V, high: V, sources: [u32; 16]) -> V { shuffle(low, high, transmute(sources)) }

    fn narrow_integers(low: Integers, high: Integers) -> Integers {
        permute(low, high, [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30])
    }

    fn narrow_floats(low: Doubles, high: Doubles) -> Singles {
        _mm512_insertf32x8::<1>(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high))
    }

    fn from_i32(x: Integers) -> Singles { _mm512_cvtepi32_ps(x) }
    fn from_u32(x: Integers) -> Singles { _mm512_cvtepu32_ps(x) }

    /// The instruction gives the least integer for NaN and for all that is out of range.
    fn to_i32(x: Singles) -> Integers {
        let whole = _mm512_maskz_cvttps_epi32(_mm512_cmp_ps_mask::<_CMP_ORD_Q>(x, x), x);
        _mm512_mask_mov_epi32(whole, _mm512_cmp_ps_mask::<_CMP_GE_OQ>(x, splat(2147483648f32)), splat(i32::MAX))
    }

    fn to_u32(x: Singles) -> Integers {
        _mm512_maskz_cvttps_epu32(_mm512_cmp_ps_mask::<_CMP_GT_OQ>(x, zeroed()), x)
    }

    fn from_f16(x: Integers) -> Singles { _mm512_cvtph_ps(_mm512_cvtepi32_epi16(x)) }
    fn to_f16(x: Singles) -> Integers { _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<NEAREST>(x)) }

    /// A NaN becomes quiet, here and on the way back.
    fn from_bf16(x: Integers) -> Singles {
        let y: Singles = transmute(_mm512_slli_epi32::<16>(x));
        _mm512_mask_or_ps(y, _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(y, y), y, splat(0x40_0000u32))
    }

    fn to_bf16(x: Singles) -> Integers {
        let bits: Integers = transmute(x);
        let is_odd = _mm512_and_si512(_mm512_srli_epi32::<16>(bits), splat(1u32));
        let raised = _mm512_add_epi32(_mm512_add_epi32(bits, splat(0x7fffu32)), is_odd);
        let is_nan = _mm512_cmp_ps_mask::<_CMP_UNORD_Q>(x, x);
        _mm512_srli_epi32::<16>(_mm512_mask_or_epi32(raised, is_nan, bits, splat(0x40_0000u32)))
    }

    fn load_u8(address: u64, offset: usize) -> Integers { _mm512_cvtepu8_epi32(load(address, offset)) }
    fn load_i8(address: u64, offset: usize) -> Integers { _mm512_cvtepi8_epi32(load(address, offset)) }
    fn load_u16(address: u64, offset: usize) -> Integers { _mm512_cvtepu16_epi32(load(address, offset)) }
    fn load_i16(address: u64, offset: usize) -> Integers { _mm512_cvtepi16_epi32(load(address, offset)) }
    fn gather(start: u64, indices: Integers) -> Integers { _mm512_i32gather_epi32::<4>(indices, start as _) }

    fn store8(address: u64, lanes: u32, x: Integers) { _mm_mask_storeu_epi8(address as _, lanes as u16, _mm512_cvtepi32_epi8(x)) }
    fn store16(address: u64, lanes: u32, x: Integers) { _mm256_mask_storeu_epi16(address as _, lanes as u16, _mm512_cvtepi32_epi16(x)) }
    fn store32(address: u64, lanes: u32, x: Integers) { _mm512_mask_storeu_epi32(address as _, lanes as u16, x) }
    fn store64(address: u64, lanes: u32, x: Integers) { _mm512_mask_storeu_epi64(address as _, lanes as u8, x) }
}
