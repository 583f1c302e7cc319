#ifndef WOOTZ_COMPLEX_1
#define WOOTZ_COMPLEX_1
#ifdef __cplusplus
#include <complex>
typedef std::complex<float> wootz_complex64;
typedef std::complex<double> wootz_complex128;
#elif defined(_MSC_VER) && !defined(__clang__)
#include <complex.h>
typedef _Fcomplex wootz_complex64;
typedef _Dcomplex wootz_complex128;
#else
typedef float _Complex wootz_complex64;
typedef double _Complex wootz_complex128;
#endif
#endif
