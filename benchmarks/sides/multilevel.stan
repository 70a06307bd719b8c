// Every multilevel benchmark in one program, in both forms. See multilevel_problem.py for the data.
data {
  int family;  // 1 normal, 2 bernoulli, 3 binomial, 4 poisson
  int centred;
  int N, P;
  int J1, J2, JS;  // the effects of the first factor, of the second, and the first factor's slopes
  matrix[N, P - 1] X;
  matrix[P, P] to_user;
  vector[family == 1 ? N : 0] y;
  array[family > 1 ? N : 0] int count;
  array[family == 3 ? N : 0] int trials;
  array[N] int first;
  array[J2 > 0 ? N : 0] int second;
  vector[JS > 0 ? N : 0] x;
  real coefficient_sd, scale_sd, lkj;
}
transformed data {
  int T = 1 + (J2 > 0) + (JS > 0);
}
parameters {
  vector[P] b;
  vector<lower=0>[T] tau;
  vector<lower=0, upper=1>[JS > 0] share;
  vector<lower=0>[family == 1] sigma;
  vector[J1] z1;
  vector[J2] z2;
  vector[JS] zs;
}
model {
  to_user * b ~ normal(0, coefficient_sd);
  tau ~ normal(0, scale_sd);
  z1 ~ normal(0, centred ? tau[1] : 1);
  vector[J1] u = z1 * (centred ? 1 : tau[1]);
  vector[J1] with_intercept = u + b[1];
  vector[N] a = with_intercept[first];
  if (J2 > 0) {
    z2 ~ normal(0, centred ? tau[2] : 1);
    vector[J2] v = z2 * (centred ? 1 : tau[2]);
    a = a + v[second];
  }
  if (JS > 0) {
    real r = 2 * share[1] - 1;
    real own = tau[T] * sqrt(1 - square(r));
    vector[JS] pull = u * (r * tau[T] / tau[1]);
    vector[JS] w;
    share ~ beta(lkj, lkj);
    if (centred) {
      zs ~ normal(pull, own);
      w = zs;
    } else {
      zs ~ std_normal();
      w = pull + own * zs;
    }
    a = a + w[first] .* x;
  }
  if (family == 1) {
    sigma ~ normal(0, scale_sd);
    y ~ normal_id_glm(X, a, b[2:], sigma[1]);
  } else if (family == 2) {
    count ~ bernoulli_logit_glm(X, a, b[2:]);
  } else if (family == 3) {
    count ~ binomial_logit_glm(trials, X, a, b[2:]);
  } else {
    count ~ poisson_log_glm(X, a, b[2:]);
  }
}
